"""A running trial's log: the one place where events are made."""

import threading
from typing import Protocol

from trials.engine.endings import Ended, EndReason
from trials.engine.events import Data, Event, sha256


class StorageError(Exception):
    """Events could not be stored, so the agent may not go on."""


class Store(Protocol):
    def add(self, event: Event) -> None:
        """Take the next event. May block while storage is behind."""

    def keep(self, content: bytes) -> str:
        """Store a blob, and return its SHA-256."""

    def flush(self) -> None:
        """Return once every event so far is stored."""

    def show(self, step: int, kind: str, text: str) -> None:
        """Pass a piece of the model's text to viewers. It is not stored, and must not block."""

    def stop_reason(self) -> EndReason | None:
        """Why the trial must end now, if something outside it says so."""


class MemoryStore:
    """For trials that are checked and thrown away."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.blobs: dict[str, bytes] = {}
        self.stop = threading.Event()

    def add(self, event: Event) -> None:
        self.events.append(event)

    def keep(self, content: bytes) -> str:
        self.blobs[digest := sha256(content)] = content
        return digest

    def flush(self) -> None:
        """Nothing is ever waiting."""

    def show(self, step: int, kind: str, text: str) -> None:
        """Nobody is watching."""

    def stop_reason(self) -> EndReason | None:
        return EndReason.STOPPED if self.stop.is_set() else None


class Journal:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.step = 0
        self.count = 0
        self._last: Event | None = None
        self._lock = threading.Lock()

    def record(self, source: str, kind: str, data: Data) -> Event:
        with self._lock:
            event = Event.after(self._last, self.step, source, kind, data)
            self.store.add(event)
            self._last, self.count = event, event.seq
        return event

    def keep(self, content: bytes) -> str:
        return self.store.keep(content)

    def check_stop(self) -> None:
        if reason := self.store.stop_reason():
            raise Ended(reason)
