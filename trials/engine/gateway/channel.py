"""Sends one reply to the agent program, as a stream or whole."""

import queue
import time
from collections.abc import Callable

from sandbox.sink.messages import BodyPart, Deliver, Response, json_response
from trials.engine.endpoints.base import Turn
from trials.engine.endpoints.dialects.base import sendable
from trials.engine.gateway.replies.base import Failure, ReplyWriter
from trials.record.events import Data

_KEEP_ALIVE_SECONDS = 10


class ReplyChannel:
    def __init__(self, deliver: Deliver, new_writer: Callable[[], ReplyWriter], *, is_streamed: bool) -> None:
        self._deliver = deliver
        self._new_writer = new_writer
        self._is_streamed = is_streamed
        self._writer = new_writer()
        # All trials' streams are read on one event loop, which must never wait for a sandbox.
        self._chunks: queue.SimpleQueue[Data] = queue.SimpleQueue()
        self._last_sent: float | None = None

    @property
    def has_begun(self) -> bool:
        return self._last_sent is not None

    def take(self, chunk: Data) -> None:
        if self._is_streamed:
            self._chunks.put(chunk)

    def flush(self) -> None:
        """Pass on the text that has arrived. While a long tool call is held back, keep the connection alive."""
        chunks = [self._chunks.get() for _ in range(self._chunks.qsize())]
        if data := self._writer.encoded(event for chunk in chunks for event in self._writer.live(chunk)):
            self._send(data)
        elif self._last_sent and time.monotonic() - self._last_sent > _KEEP_ALIVE_SECONDS:
            self._send(b": keep-alive\n\n")

    def start_over(self) -> None:
        """Forget a failed attempt, of which nothing was sent."""
        self._writer, self._chunks = self._new_writer(), queue.SimpleQueue()

    def finish(self, turn: Turn) -> None:
        if self._is_streamed:
            self.flush()
            self._send(self._writer.encoded(self._writer.rest(turn)) + self._writer.ending, is_last=True)
        else:
            self._deliver(json_response(sendable(self._writer.whole(turn))))

    def fail(self, failure: Failure, message: str) -> None:
        if self.has_begun or (self._is_streamed and self._writer.is_stream_error(failure)):
            self._send(self._writer.encoded([self._writer.error_event(failure, message)]), is_last=True)
        else:
            self._deliver(json_response(sendable(self._writer.error(failure, message)), 400))

    def _send(self, data: bytes, *, is_last: bool = False) -> None:
        first = Response(200, data, "text/event-stream", is_partial=not is_last)
        self._deliver(BodyPart(data, is_last) if self.has_begun else first)
        self._last_sent = time.monotonic()
