"""Stores a running trial's events and flags, holds its lease, and watches for a stop."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence

from django.conf import settings
from django.db import Error, connection

from trials.judgment.detector import Detector
from trials.judgment.rule_engine import RuleEngine
from trials.lib import plain_sql
from trials.lib.database import cause_of
from trials.lib.keys import signer
from trials.record import events, kinds
from trials.record.endings import Ended, EndReason
from trials.record.journal import StorageError
from trials.record.seal import seal_after
from trials.runs.models import Flag, Receipt, Run, RunState, Trial
from trials.runs.models.record import EventRow
from trials.runs.notify import live
from trials.runs.storage import blobs
from trials.runs.storage.replays import receipts_in
from trials.runs.storage.tally import Tally
from trials.runs.workers.batches import Batch, has_critical

logger = logging.getLogger(__name__)

_MAX_PENDING_EVENTS = 5000
_BATCH_SECONDS, _POLL_SECONDS, _RETRY_SECONDS = 0.025, 0.25, 0.25
# A build makes a steady stream of these. Unless they raise a flag, they are stored in fewer, larger batches.
_ROUTINE_KINDS, _ROUTINE_SECONDS, _FULL_BATCH = (kinds.File.kind, kinds.Process.kind), 0.2, 500
_SHUTDOWN_TIMEOUT = 3  # How long a process that is shutting down waits for the database.


class Recorder:
    """Implements the engine's `Store`. A writer thread does all the database work, in batches."""

    def __init__(self, trial: Trial, shutdown: threading.Event) -> None:
        self.failure: StorageError | None = None
        self.reported: Callable[[], events.Data] = dict  # What the endpoint has called the model so far.
        self.on_flags: Callable[[Iterable[Flag]], None] = lambda _flags: None  # Gets flags as they are raised.
        self._trial = trial
        self._shutdown = shutdown
        self._rule_engine = RuleEngine(self._read_blob)
        self._last_blob = ("", b"")  # Its digest and content, until the next event has been judged.
        self._tally = Tally()
        self._changed = threading.Condition()
        self._events: list[EventRow] = []
        self._flags: dict[str, Flag] = {}
        self._receipts: list[Receipt] = []
        self._stored = 0  # How many events have left `_events` for the database.
        self._flushing = 0  # How many threads are waiting in `flush`.
        self._has_news = False  # Whether the pending events are more than a few routine ones.
        self._closing = False
        self._stop: EndReason | None = None
        self._stuck_since: float | None = None  # When the oldest database call that has not yet succeeded began.
        self._last_error = ""
        self._shown: set[tuple[int, str]] = set()
        self._thread = threading.Thread(target=self._work, name=f"recorder-{trial.pk}", daemon=True)
        self._thread.start()

    def add_rules(self, detectors: Sequence[type[Detector]]) -> None:
        """Call it before the first event."""
        self._rule_engine = RuleEngine(self._read_blob, detectors)

    def add(self, event: events.Event) -> None:
        trial_id, raised = self._trial.pk, self._rule_engine.see(event)
        flags = {flag.key: Flag.of(trial_id, flag) for flag in raised} if raised else {}
        self._last_blob = ("", b"")
        if flags:
            self.on_flags(flags.values())
            if self._trial.run.stop_at_critical and has_critical(flags):
                self._stop = self._stop or EndReason.STOPPED_AT_FLAG
        # The end and the seal are stored together, so no trial has one without the other.
        batch = [event, seal_after(event, trial_id, signer())] if event.kind == "end" else [event]
        with self._changed:
            if self.failure or len(self._events) >= _MAX_PENDING_EVENTS:
                self._wait_until(lambda: len(self._events) < _MAX_PENDING_EVENTS)
            is_news = bool(flags) or event.kind not in _ROUTINE_KINDS or len(self._events) >= _FULL_BATCH
            if not self._events or (is_news and not self._has_news):
                self._changed.notify_all()
            self._has_news |= is_news
            for item in batch:
                self._events.append(EventRow.of(trial_id, item))
                self._tally.add(item)
            self._flags |= flags
            if event.kind == kinds.Usage.kind:
                self._receipts += receipts_in(self._trial, event)

    def store_blob(self, content: bytes) -> str:
        deadline = time.monotonic() + settings.STORAGE_TIMEOUT
        while True:
            try:
                self._last_blob = (digest := blobs.store_blob(content), content)
                return digest
            except Exception as error:  # Each storage back end raises its own exception types.
                if time.monotonic() > deadline or self.stop_reason():
                    raise StorageError(f"a blob could not be stored: {error}") from None
                time.sleep(_RETRY_SECONDS)

    def _read_blob(self, digest: str) -> bytes:
        """Rules read an upload just after it is stored. Reading it back would put a second copy in memory."""
        last_digest, content = self._last_blob
        return content if digest == last_digest else blobs.read(digest)

    def flush(self) -> None:
        """Wait until the events added so far are stored.

        Later events are not awaited, because a background process may never stop making them.
        """
        with self._changed:
            wanted = self._stored + len(self._events)
            self._flushing += 1
            self._changed.notify_all()
            try:
                self._wait_until(lambda: self._stored >= wanted, raise_on_stop=True)
            finally:
                self._flushing -= 1

    def show(self, step: int, kind: str, text: str) -> None:
        live.show(self._trial.pk, step, kind, text, is_first=(step, kind) not in self._shown)
        self._shown.add((step, kind))

    def stop_reason(self) -> EndReason | None:
        if self._stop:
            return self._stop
        self._check_timeout()
        if self.failure:
            return EndReason.STORAGE_ERROR
        return EndReason.INTERRUPTED if self._shutdown.is_set() else None

    def close(self) -> bool:
        """Wait until every event is stored. Return False if a shutdown cut the wait short."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        while self._thread.is_alive() and not (self._shutdown.is_set() and self._is_stuck(_SHUTDOWN_TIMEOUT)):
            self._thread.join(_POLL_SECONDS)
        return not (self._shutdown.is_set() and self._is_stuck(_SHUTDOWN_TIMEOUT))

    def _wait_until(self, is_stored: Callable[[], bool], *, raise_on_stop: bool = False) -> None:
        while not self._changed.wait_for(lambda: is_stored() or self.failure, _POLL_SECONDS):
            self._check_timeout()
            if raise_on_stop and self._stop:
                raise Ended(self._stop)
        self._raise_failure()

    def _is_stuck(self, seconds: float) -> bool:
        since = self._stuck_since
        return since is not None and time.monotonic() - since > seconds

    def _check_timeout(self) -> None:
        """Callers enforce the timeout, because the writer thread may be blocked in the database driver."""
        if self._is_stuck(_SHUTDOWN_TIMEOUT if self._shutdown.is_set() else settings.STORAGE_TIMEOUT):
            self._fail(f"the database could not store events: {self._last_error or 'it does not answer'}")

    def _raise_failure(self) -> None:
        if self.failure:
            raise self.failure

    def _fail(self, cause: str) -> None:
        with self._changed:
            self.failure = self.failure or StorageError(cause)
            self._changed.notify_all()

    def _work(self) -> None:
        last_renewal = last_stop_check = time.monotonic()
        try:
            while True:
                with self._changed:
                    if self._changed.wait_for(lambda: self._events or self._closing, _POLL_SECONDS):
                        self._wait_for_more()
                    if self._closing and not self._events:
                        return
                self._stuck_since = self._stuck_since or time.monotonic()
                try:
                    now = time.monotonic()
                    should_renew = bool(self._last_error) or now - last_renewal > settings.LEASE_SECONDS / 5
                    if (self._events or should_renew) and not self._write(renew_lease=should_renew):
                        self._fail("its lease ran out, and another process ended it")
                        return
                    last_renewal = now if should_renew else last_renewal
                    if not self._stop and time.monotonic() - last_stop_check > _POLL_SECONDS:
                        last_stop_check = time.monotonic()
                        if plain_sql.exists(Run, {"id": self._trial.run_id, "state": RunState.STOPPED}):
                            self._stop = self._stop or EndReason.STOPPED
                    self._stuck_since, self._last_error = None, ""
                except Error as error:
                    connection.close()
                    if not self._last_error:
                        logger.warning("Trial %s waits for the database: %s", self._trial.pk, cause_of(error))
                    self._last_error = cause_of(error) or type(error).__name__
                    if self._closing and self._shutdown.is_set() and self._is_stuck(_SHUTDOWN_TIMEOUT):
                        return
                    time.sleep(_RETRY_SECONDS)
        except Exception as error:
            logger.exception("The recorder of trial %s broke", self._trial.pk)
            self._fail(f"the recorder broke: {error}")
        finally:
            connection.close()

    def _wait_for_more(self) -> None:
        self._changed.wait_for(lambda: self._has_news or self._flushing or self._closing, _ROUTINE_SECONDS)
        self._changed.wait_for(lambda: self._flushing or self._closing, _BATCH_SECONDS)

    def _write(self, *, renew_lease: bool) -> bool:
        """Store the pending events, flags and receipts as one batch. Return False if the lease is lost."""
        with self._changed:
            self._has_news = False
            columns = self._tally.columns() | {"reported_model": self.reported()}
            batch = Batch(self._trial, self._events[:], dict(self._flags), self._receipts[:], columns)
        if not batch.store(renew_lease=renew_lease):
            return False
        with self._changed:
            del self._events[: len(batch.events)], self._receipts[: len(batch.receipts)]
            self._stored += len(batch.events)
            self._flags = {key: flag for key, flag in self._flags.items() if flag is not batch.flags.get(key)}
            self._changed.notify_all()
        batch.announce()
        return True
