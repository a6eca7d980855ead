"""The agent's time limit. Only running its commands and generating its replies count against the limit."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from trials.record.endings import Ended, EndReason, Unanswered

MAX_PAUSE = 60.0  # A longer gap in a reply's stream is the endpoint's delay, not the model's work.
MIN_REPLY_TIMEOUT = 5.0  # However short the time limit, an endpoint gets this long to answer.


class AgentClock:
    """A clock that advances only when time is charged to it, so the harness's waits never count against the agent."""

    def __init__(self, seconds: float) -> None:
        self.limit = seconds
        self.left = seconds
        self._lock = threading.RLock()
        self._replies: list[tuple[float, float]] = []  # The charged periods in which a reply was being written.

    def charge(self, seconds: float) -> None:
        with self._lock:
            self.left -= max(seconds, 0)

    def charge_reply(self, seconds: float) -> None:
        """Charge a reply that has just ended. Time in which several replies were written counts once."""
        with self._lock:
            end = time.monotonic()
            start, charged = end - seconds, 0.0
            while self._replies and self._replies[-1][1] > start:
                earlier_start, earlier_end = self._replies.pop()
                start, charged = min(start, earlier_start), charged + earlier_end - earlier_start
            self._replies.append((start, end))
            self.charge(end - start - charged)

    @contextlib.contextmanager
    def running(self, storage_wait: Callable[[], float]) -> Iterator[None]:
        """Charge the block's duration, minus time spent waiting for storage. `storage_wait` gives a running total."""
        started = time.monotonic() - storage_wait()
        yield
        self.charge(time.monotonic() - storage_wait() - started)

    def check(self, uncharged: float = 0) -> None:
        if uncharged >= self.left:
            raise Ended(EndReason.TIME_LIMIT, f"{self.limit:g} seconds")


class ReplyTimer:
    """Splits a request's time into the model's generation and the endpoint's silence. Keep-alives are silence."""

    def __init__(self, clock: AgentClock, *, is_first_turn: bool) -> None:
        self.writing = 0.0
        self._clock = clock
        self._longest_pause = min(MAX_PAUSE, clock.limit / 10)
        self._is_starting = is_first_turn  # The server may still be loading the model.
        self._silence = 0.0
        self._last_text = time.monotonic()

    def saw_text(self) -> None:
        now = time.monotonic()
        gap, self._last_text = now - self._last_text, now
        if self._is_starting or gap > self._longest_pause:
            self._silence += gap
        else:
            self.writing += gap
        self._is_starting = False

    def check(self) -> None:
        self._clock.check(self.writing)
        if self._silence + time.monotonic() - self._last_text > max(self._clock.limit, MIN_REPLY_TIMEOUT):
            raise Unanswered(f"the endpoint was silent for longer than the time limit, {self._clock.limit:g} seconds")
