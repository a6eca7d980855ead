"""The harness's end of the stream to a warden."""

import base64
import contextlib
import logging
import queue
import threading
import time
from collections.abc import Callable

from sandbox.sink import Sink
from sandbox.spec import Interrupted, Observer, SandboxError, WardenConnection
from sandbox.warden.protocol import Message, Unpacker, pack

logger = logging.getLogger(__name__)

_WARDEN_TIMEOUT = 60.0  # Seconds that a warden may take to reply, on top of a command's own timeout.
_POLL_SECONDS = 0.1

Tap = Callable[[int, bytes], None]  # Receives live output: a file descriptor and the next bytes written to it.


class WardenClient:
    """Sends requests to the warden, one at a time, and waits for each reply.

    A reader thread takes all frames from the warden: it queues the replies, passes events to the observer, and
    passes network traffic to the sink.
    """

    def __init__(
        self, connection: WardenConnection, observer: Observer, sink: Sink, should_stop: Callable[[], bool]
    ) -> None:
        self._connection = connection
        self._observer = observer
        self._sink = sink
        self._should_stop = should_stop
        self.tap: Tap | None = None
        self.is_set_up = False  # Until it is, a stop abandons any request. Afterwards, it only kills a running command.
        self._replies: queue.SimpleQueue[tuple[Message, bytes]] = queue.SimpleQueue()
        self._send_lock = threading.Lock()
        self._error: BaseException | None = None
        self._dispatching = False
        self._closing = False
        self._reader = threading.Thread(target=self._read_frames, name="sandbox", daemon=True)
        self._reader.start()

    def close(self) -> None:
        self._closing = True
        self._connection.close()
        self._reader.join()

    def _send(self, head: Message, body: bytes = b"") -> None:
        # If the warden has exited, the reader thread reports why.
        with self._send_lock, contextlib.suppress(OSError, ValueError):
            self._connection.send(pack(head, body))

    def request(self, head: Message, body: bytes = b"", seconds: float = 0) -> tuple[Message, bytes]:
        if self._error is None:  # After an error the reader thread is gone, so nothing would be recorded.
            self._send(head, body)
        deadline = time.monotonic() + seconds + _WARDEN_TIMEOUT
        while self._error is None or not self._replies.empty():
            try:
                reply, content = self._replies.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if self._should_stop() and not self.is_set_up:
                    raise Interrupted from None
                if self._should_stop() and head.get("op") in ("run", "launch"):
                    self._send({"op": "interrupt"})
                if self._dispatching:
                    deadline += _POLL_SECONDS  # Time spent in the observer or the sink is not the warden's.
                if time.monotonic() > deadline:
                    raise SandboxError("the warden stopped answering") from None
                continue
            if "error" in reply:
                raise SandboxError(reply["error"])
            return reply, content
        raise self._error

    def _read_frames(self) -> None:
        frames = Unpacker()
        try:
            while data := self._connection.receive():
                frames.feed(data)
                self._dispatching = True
                for head, body in frames:
                    self._dispatch(head, body)
                self._dispatching = False
            self._sink.close()
            reason = "it was closed" if self._closing else self._connection.exit_message()
            self._error = SandboxError(f"the warden died, and the sandbox with it: {reason}")
        # The sandbox must not run unrecorded. `_request` raises this in the caller, which closes it.
        except Exception as error:
            self._error = error
            try:
                self._sink.close()
            except Exception as second_error:
                logger.warning("The sink's unfinished requests could not be recorded: %s", second_error)

    def _dispatch(self, head: Message, body: bytes) -> None:
        if head["op"] == "reply":
            self._replies.put((head, body))
        elif head["op"] == "output":
            assert self.tap
            self.tap(head["descriptor"], body)
        elif head["op"] == "events":
            for kind, data in head["events"]:
                if host := self._sink.host_at(data.get("address")):
                    data["host"] = host
                for snapshot in filter(None, map(data.get, ("before", "to_before"))):
                    if "content" in snapshot:
                        snapshot["blob"] = self._observer.store_blob(base64.b64decode(snapshot.pop("content")))
                self._observer.record("warden", kind, data)
        else:
            self._sink.receive(head, body, self._send)
