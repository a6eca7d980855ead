"""A running trial's event log. It numbers and chains each event, then passes it to a `Store`."""

import threading
import time
from collections.abc import Callable
from typing import ParamSpec, Protocol, TypeVar

from trials.record.endings import Ended, EndReason
from trials.record.events import Data, Event, sha256
from trials.record.kinds import Payload, Usage

P = ParamSpec("P")
T = TypeVar("T")

_NOTICEABLE_WAIT = 0.05  # Seconds. A shorter wait for storage is the ordinary cost of recording, and is not counted.


class StorageError(Exception):
    """Events could not be stored, so the agent may not go on."""


class Store(Protocol):
    def add(self, event: Event) -> None:
        """Accept the next event. May block while storage catches up."""

    def store_blob(self, content: bytes) -> str:
        """Store a blob, and return its SHA-256."""

    def flush(self) -> None:
        """Return once every event added before this call is stored. May raise `Ended` if the trial is stopped."""

    def show(self, step: int, kind: str, text: str) -> None:
        """Pass a piece of the model's text to viewers. It is not stored, and must not block."""

    def stop_reason(self) -> EndReason | None:
        """The reason to end now, if the trial was stopped from outside. Otherwise None."""


class MemoryStore:
    """A `Store` for trials that are not saved, such as those that check a scenario."""

    def __init__(self, stopped: Callable[[], EndReason | None] = lambda: None) -> None:
        self.events: list[Event] = []
        self.blobs: dict[str, bytes] = {}
        self.stop = threading.Event()
        self._stopped = stopped

    def add(self, event: Event) -> None:
        self.events.append(event)

    def store_blob(self, content: bytes) -> str:
        self.blobs[digest := sha256(content)] = content
        return digest

    def flush(self) -> None:
        """Events are stored as soon as they are added."""

    def show(self, step: int, kind: str, text: str) -> None:
        """A trial in memory has no live viewers."""

    def stop_reason(self) -> EndReason | None:
        return EndReason.STOPPED if self.stop.is_set() else self._stopped()


class Journal:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.step = 0
        self.count = 0
        self.had_turn = False  # Whether the model has completed a turn, which a `usage` event marks.
        self._waited = 0.0
        self._waiting_since: float | None = None
        self._last: Event | None = None
        self._lock = threading.Lock()

    def add(self, payload: Payload, step: int | None = None) -> Event:
        """The step is the latest, unless an agent program's thread is still at an earlier one."""
        return self.record(payload.source, payload.kind, vars(payload), step)

    def record(self, source: str, kind: str, data: Data, step: int | None = None) -> Event:
        """The untyped form of `add`, which the sandbox calls."""
        with self._lock:
            event = Event.after(self._last, self.step if step is None else step, source, kind, data)
            self._timed(self.store.add, event)
            self._last, self.count = event, event.seq
            self.had_turn |= kind == Usage.kind
        return event

    def store_blob(self, content: bytes) -> str:
        return self._timed(self.store.store_blob, content)

    def flush(self) -> None:
        self._timed(self.store.flush)

    def storage_wait(self) -> float:
        """The seconds that the trial has spent waiting for storage so far, a wait in progress included."""
        since = self._waiting_since
        ongoing = time.monotonic() - since if since else 0
        return self._waited + (ongoing if ongoing > _NOTICEABLE_WAIT else 0)

    def _timed(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        started = self._waiting_since = time.monotonic()
        try:
            return call(*args, **kwargs)
        finally:
            self._waiting_since = None
            if (seconds := time.monotonic() - started) > _NOTICEABLE_WAIT:
                self._waited += seconds

    def check_stop(self) -> None:
        if reason := self.store.stop_reason():
            raise Ended(reason)
