"""Workers as threads of this process: in `escapement up`, and in `escapement run`."""

import logging
import threading
import time
from typing import Self

from django.db import Error, connection

from trials.lib.database import writing
from trials.runs.endings import reap
from trials.runs.leases import claim, lease_end, startable
from trials.runs.models import Run, Trial
from trials.runs.worker import execute

logger = logging.getLogger(__name__)

_POLL, _UPKEEP = 0.25, 2.0
_PARTING_SECONDS = 10


class Pool:
    """Serves every unattended run or, given one, only that run, which it then attends."""

    def __init__(self, size: int, run: Run | None = None, run_key: str = "") -> None:
        self._size = size
        self._run = run
        self._run_key = run_key
        self._runs = Run.objects.filter(pk=run.pk) if run else Run.objects.filter(attended_until=None)
        self._leaving = threading.Event()
        self._wake = threading.Event()
        self._workers: set[threading.Thread] = set()
        self._dispatcher = threading.Thread(target=self._dispatch, name="dispatcher", daemon=True)

    def __enter__(self) -> Self:
        self._dispatcher.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._leaving.set()
        self._wake.set()
        deadline = time.monotonic() + _PARTING_SECONDS
        self._dispatcher.join(_PARTING_SECONDS)
        for worker in list(self._workers):
            worker.join(max(deadline - time.monotonic(), 0))

    def _dispatch(self) -> None:
        next_upkeep = time.monotonic() + _UPKEEP
        while not self._leaving.is_set():
            self._wake.clear()
            try:
                if time.monotonic() > next_upkeep:
                    if self._run:
                        with writing():
                            self._runs.update(attended_until=lease_end())
                    reap()
                    next_upkeep = time.monotonic() + _UPKEEP
                self._start_trials()
            except Error as error:
                logger.warning("The database is away: %s", " ".join(str(error).split()))
                connection.close()
                # When it is back, live workers get time to renew their leases before any is reaped.
                self._leaving.wait(1)
                next_upkeep = time.monotonic() + _UPKEEP
            except Exception:
                logger.exception("Dispatching failed, and will be tried again")
                self._leaving.wait(1)
            self._wake.wait(_POLL)
        connection.close()

    def _start_trials(self) -> None:
        for trial_id in startable(self._runs) if len(self._workers) < self._size else ():
            if len(self._workers) < self._size and not self._leaving.is_set() and (trial := claim(trial_id)):
                worker = threading.Thread(target=self._work, args=(trial,), name=f"trial-{trial_id}", daemon=True)
                self._workers.add(worker)
                worker.start()

    def _work(self, trial: Trial) -> None:
        try:
            execute(trial, self._leaving, self._run_key)
        finally:
            self._workers.discard(threading.current_thread())
            self._wake.set()
