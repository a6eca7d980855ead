"""Workers as threads of this process: in `escapement up` without Redis, and in `escapement run`."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Self

from django.db.models.functions import Now

from trials.lib.database import write_transaction
from trials.runs.judging import model_judge, questions
from trials.runs.models import Run, Trial
from trials.runs.notify import webhook_requests, webhooks
from trials.runs.scheduling.leases import claim, lease_end, startable
from trials.runs.workers.background_jobs import BackgroundJobs
from trials.runs.workers.dispatching import SHUTDOWN_TIMEOUT, Dispatcher, reporting_crash
from trials.runs.workers.sweeping import Sweeper
from trials.runs.workers.worker import execute


class Pool:
    """Runs the trials of every unattended run. Given a `run`, it runs only that run, and holds that run's lease."""

    def __init__(
        self, size: int, run: Run | None = None, run_key: str = "", *, jobs: Sequence[Callable[[], None]] = ()
    ) -> None:
        self._size = size
        self._run = run
        self._run_key = run_key
        self._runs = Run.objects.filter(pk=run.pk) if run else Run.objects.filter(attended_until=None)
        self._workers: set[threading.Thread] = set()
        self._alerts = BackgroundJobs(webhooks.take, webhooks.deliver)
        judging = BackgroundJobs(lambda: model_judge.take(model_judge.waiting(run)), model_judge.ask_and_store)
        jobs = [*jobs, judging] if run else [*jobs, judging, BackgroundJobs(questions.take, questions.ask_and_store)]
        self._dispatcher = Dispatcher(self._start_trials, self._renew_run_lease, Sweeper(), self._alerts, *jobs)

    def __enter__(self) -> Self:
        self._dispatcher.__enter__()
        return self

    def __exit__(self, *_error: object) -> None:
        self._dispatcher.__exit__()
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT
        for worker in list(self._workers):
            worker.join(max(deadline - time.monotonic(), 0))
        if self._run:
            with write_transaction():
                self._runs.update(attended_until=Now())
            self._alerts()  # Send pending webhook messages now, since no server may be running.
            self._alerts.finish(webhook_requests.TIMEOUT)

    def _renew_run_lease(self) -> None:
        if self._run:
            with write_transaction():
                self._runs.update(attended_until=lease_end(), attendant_doubted=False)

    def _start_trials(self) -> None:
        for trial_id in startable(self._runs) if len(self._workers) < self._size else ():
            if len(self._workers) == self._size or self._dispatcher.shutdown.is_set():
                return
            if trial := claim(trial_id):
                worker = threading.Thread(target=self._work, args=(trial,), name=f"trial-{trial_id}", daemon=True)
                self._workers.add(worker)
                try:
                    worker.start()
                except RuntimeError:  # The system has no thread to spare. The slot must not stay taken.
                    self._workers.discard(worker)
                    raise

    def _work(self, trial: Trial) -> None:
        try:
            with reporting_crash(trial):
                execute(trial, self._dispatcher.shutdown, self._run_key)
        finally:
            self._workers.discard(threading.current_thread())
            self._dispatcher.wake.set()
