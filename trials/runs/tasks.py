"""Workers as Celery processes on any number of hosts.

The database is the queue. A message holds only a trial's id and is acknowledged at once, so it
may be lost or delivered twice: a lost one is sent again, and only one claim on a trial succeeds.
"""

import json
import logging
import signal
from datetime import timedelta
from typing import Any

from celery import Celery, signals
from django.conf import settings
from django.db import Error, connection
from django.db.models import Q
from django.db.models.functions import Now

from trials.judgment.outcome import Outcome
from trials.lib.database import ensure_migrated, write_transaction
from trials.lib.faults import log_fault
from trials.runs.judging import model_judge, questions
from trials.runs.models import Run, Trial
from trials.runs.notify import webhooks
from trials.runs.scheduling.leases import claim, startable
from trials.runs.workers.background_jobs import BackgroundJobs
from trials.runs.workers.broker import broker, celery_settings, forget_other_brokers
from trials.runs.workers.dispatching import Dispatcher, reporting_crash
from trials.runs.workers.sweeping import Sweeper
from trials.runs.workers.worker import execute

__all__ = ["app", "broker", "run_trial", "send_startable", "serve"]

logger = logging.getLogger(__name__)

QUEUE = "escapement"

_RESEND_AFTER = timedelta(seconds=3)
_TICK_SECONDS = 0.05
_UNDER_NOHUP = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN

forget_other_brokers()
app = Celery("escapement", fixups=[])
app.conf.update(
    celery_settings(),
    task_default_queue=QUEUE,
    task_ignore_result=True,
    task_publish_retry=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    worker_pool="threads",  # A trial mostly waits, and threads share one copy of the libraries.
    worker_concurrency=settings.WORKERS,
    worker_disable_prefetch=True,  # Prefetching would park trials behind long ones.
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_hijack_root_logger=False,
)


def send_startable() -> None:
    """Send each trial once, and again if it is still queued and the broker no longer holds it."""
    if not (ids := startable(Run.objects.filter(attended_until=None))):
        return
    due = Trial.objects.filter(Q(sent_at=None) | Q(sent_at__lt=Now() - _RESEND_AFTER), outcome=Outcome.QUEUED)
    if not (sent_at := dict(due.filter(pk__in=ids).values_list("pk", "sent_at"))):
        return
    broker().ping()  # Fail fast if Redis is down: Celery takes seconds to give up.
    held = _held_by_broker() if any(sent_at.values()) else set()
    for trial_id in (trial_id for trial_id in ids if trial_id in sent_at):
        with write_transaction():
            was_marked = due.filter(pk=trial_id).update(sent_at=Now())
        if was_marked and trial_id not in held:
            run_trial.apply_async((trial_id,), task_id=trial_id)


def _held_by_broker() -> set[str]:
    """Return the trial ids in the broker's queue, which is no longer than the active runs' total concurrency."""
    messages: Any = broker().lrange(QUEUE, 0, -1)
    return {json.loads(message)["headers"].get("id") for message in messages}


_dispatcher = Dispatcher(
    send_startable,
    Sweeper(),
    BackgroundJobs(webhooks.take, webhooks.deliver),
    BackgroundJobs(model_judge.take, model_judge.ask_and_store),
    BackgroundJobs(questions.take, questions.ask_and_store),
)


@app.task(name="escapement.run_trial")
def run_trial(trial_id: str) -> None:
    try:
        if not _dispatcher.shutdown.is_set() and (trial := claim(trial_id)):
            with reporting_crash(trial):
                execute(trial, _dispatcher.shutdown)
        else:  # The dispatcher sends the trial again as soon as it can start.
            with write_transaction():
                Trial.objects.filter(pk=trial_id, outcome=Outcome.QUEUED).update(sent_at=None)
    except Exception as error:
        log_fault(logger, f"Trial {trial_id} could not be claimed. It stays queued, and is sent again.", error)
    finally:
        connection.close()
        _dispatcher.wake.set()


def serve(name: str, concurrency: int) -> bool:
    """Run a worker, and return True if it was asked to stop. Celery does not report the status of a crashed worker."""
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=WARNING"]
    app.worker_main(["--quiet", "worker", f"--concurrency={concurrency}", f"--hostname={name}", *quiet])
    return _dispatcher.shutdown.is_set()


@signals.celeryd_init.connect
def _prepare(**_details: object) -> None:
    """Check the set-up for `celery -A escapement_web worker`. Celery would ignore any exception but `SystemExit`."""
    if not settings.REDIS_URL:
        raise SystemExit("escapement: set REDIS_URL; without it, `escapement up` runs the trials itself")
    try:
        ensure_migrated()
    except Error as error:
        raise SystemExit(f"escapement: the database cannot be used: {error}") from None
    connection.close()


@signals.worker_ready.connect
def _start_dispatching(sender: Any, **_details: object) -> None:
    # A worker whose slots are full stops polling the broker and sleeps until its next timer, so add a frequent timer.
    sender.timer.call_repeatedly(_TICK_SECONDS, lambda: None)
    # Treat SIGQUIT and SIGHUP as SIGTERM. Celery would otherwise wait for running trials, however long they last.
    signal.signal(signal.SIGQUIT, on_sigterm := signal.getsignal(signal.SIGTERM))
    signal.signal(signal.SIGHUP, signal.SIG_IGN if _UNDER_NOHUP else on_sigterm)
    _dispatcher.__enter__()


@signals.worker_shutting_down.connect
def _shut_down(**_details: object) -> None:
    """Running trials end as interrupted, and their replacements go to other workers."""
    _dispatcher.shutdown.set()
