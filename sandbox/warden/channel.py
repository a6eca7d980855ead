"""The warden's connection to the harness, over its standard input and output."""

import contextlib
import os
import select
import time

from sandbox.warden.protocol import Message, Unpacker, pack_head


class Channel:
    def __init__(self) -> None:
        self.frames = Unpacker()
        self.blocked_seconds = 0.0  # How long sending has waited for the harness, which may be waiting for storage.
        os.set_blocking(0, False)
        os.set_blocking(1, False)

    def receive(self) -> None:
        """Take the bytes that have arrived. There may be none: `send` can have taken them since they were announced."""
        try:
            data = os.read(0, 1 << 16)
        except BlockingIOError:
            return
        if not data:  # The harness has exited. When the warden exits, the kernel kills every traced process.
            os._exit(0)
        self.frames.feed(data)

    def first_frame(self) -> Message:
        while True:
            for head, _ in self.frames:
                return head
            select.select([0], [], [])
            self.receive()

    def send(self, head: Message, body: bytes | bytearray = b"") -> None:
        """Send one frame. Blocks while the harness is not reading, which pauses the sandbox at its next traced call."""
        self._write(memoryview(pack_head(head, len(body))))
        self._write(memoryview(body))  # Written separately: joining would copy a body that may not fit in memory twice.

    def _write(self, rest: memoryview) -> None:
        while rest:
            with contextlib.suppress(BlockingIOError):
                rest = rest[os.write(1, rest) :]
            if rest:
                started = time.monotonic()
                if select.select([0], [1], [])[0]:  # Keep reading, or both sides could block on writing.
                    self.receive()
                self.blocked_seconds += time.monotonic() - started

    def clock(self) -> float:
        """A clock that stands still while sending is blocked. Commands are timed by it."""
        return time.monotonic() - self.blocked_seconds
