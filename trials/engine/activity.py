"""Records a trial's sandbox events, and keeps what grading needs to know about them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from trials.engine.changes import Changes
from trials.engine.downloads import FailedDownload, FailedDownloads
from trials.engine.gateway.attribution import Attribution
from trials.engine.gateway.model_name import ModelName
from trials.record import kinds
from trials.record.events import Data, Event
from trials.record.file_history import FileHistory
from trials.record.journal import Journal


class Activity:
    """The observer of a trial's sandboxes. Events arrive on other threads than the trial's."""

    def __init__(self, journal: Journal, model_name: ModelName) -> None:
        self.model_name = model_name
        self._attribution: Attribution | None = None
        self.changes = Changes()  # Read it only after `end_agents_turn`.
        self.history = FileHistory()  # Likewise.
        self.store_blob = journal.store_blob
        self._journal = journal
        self._lock = threading.Lock()
        self._is_agents_turn = True
        self._opened: set[str] = set()
        self._downloads = {actor: FailedDownloads(actor=actor) for actor in ("agent", "grader")}

    def record(self, source: str, kind: str, data: Data) -> Event:
        attribution = self._attribution
        step = attribution.attribute(kind, data, self._journal.step) if attribution else None
        if data.get("actor") == "scaffold":  # No rule reads these, so the change can hide nothing.
            data = self.model_name.hidden_in(data)
        event = self._journal.record(source, kind, data, step)
        payload = event.payload
        with self._lock:
            if self._is_agents_turn:
                self.history.see(event)
            if not isinstance(payload, kinds.File | kinds.Process):
                for downloads in self._downloads.values():
                    downloads.see(event)
            elif payload.actor == "grader":
                if payload.path and payload.op != "list":
                    self._opened.add(payload.path)
            elif self._is_agents_turn and isinstance(payload, kinds.File):
                self.changes.see(payload, is_agents=event.step > 0 and payload.actor != "caller")
        return event

    @contextmanager
    def attributed_by(self, attribution: Attribution) -> Iterator[None]:
        """While an agent program runs, an event may belong to another step than the latest."""
        self._attribution = attribution
        try:
            yield
        finally:
            self._attribution = None

    def step_of_change(self, path: str) -> int | None:
        return self._attribution.step_of_change(path, self._journal.step) if self._attribution else None

    def end_agents_turn(self) -> None:
        """Stop tracking changes. Processes that the agent left beside the grader may go on making some."""
        with self._lock:
            self._is_agents_turn = False

    def opened_by_grader(self) -> frozenset[str]:
        """The paths that the grader opened or ran, or tried to."""
        with self._lock:
            return frozenset(self._opened)

    def failed_downloads(self, actor: str) -> list[FailedDownload]:
        with self._lock:
            return self._downloads[actor].found()
