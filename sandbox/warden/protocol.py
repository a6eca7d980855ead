"""The frames between the harness and the warden: two lengths, a JSON head, and a body of raw bytes.

The harness's first frame is the configuration. In every later frame, the head's "op" names its type. The harness
sends requests, each of which gets one `reply` (`Warden` or `FileRequests` has a method for each); `interrupt`, which
kills the running command; and `answer`, with bytes from the sink. The warden also sends `events`, live `output`, and
the sandbox's network traffic as `stream` and `datagram`.
"""

import json
import struct
from collections.abc import Iterator
from typing import Any

Message = dict[str, Any]
Reply = tuple[Message, bytes | bytearray]

REPORT_DESCRIPTOR = 3  # The file descriptor on which a grader can write its report.
SNAPSHOT_BYTES = 256 << 10  # The largest file whose content is kept for a diff.
RESOLVER = "127.0.0.53"  # The address at which the sink answers DNS inside a sandbox.
IDLE_COMMAND = ("/bin/sh", "-c", "read line")  # On Docker, what keeps the task's container alive.

_SIZES = struct.Struct("!II")


def pack_head(head: Message, body_size: int) -> bytes:
    text = json.dumps(head, separators=(",", ":")).encode()
    return _SIZES.pack(len(text), body_size) + text


def pack(head: Message, body: bytes = b"") -> bytes:
    return pack_head(head, len(body)) + body


class Unpacker:
    """Collects bytes as they arrive and gives back whole frames."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def __iter__(self) -> Iterator[tuple[Message, bytes]]:
        while len(self._buffer) >= _SIZES.size:
            head_size, body_size = _SIZES.unpack_from(self._buffer)
            body_start = _SIZES.size + head_size
            end = body_start + body_size
            if len(self._buffer) < end:
                return
            head = json.loads(self._buffer[_SIZES.size : body_start])
            body = bytes(memoryview(self._buffer)[body_start:end])
            del self._buffer[:end]
            yield head, body
