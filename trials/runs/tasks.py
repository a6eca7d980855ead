"""Workers as Celery processes on any number of hosts.

The database is the queue. A message holds only a trial's id and is acknowledged at once, so it
may be lost or delivered twice: a lost one is sent again, and only one claim on a trial succeeds.
"""

import contextlib
import functools
from datetime import timedelta

import redis
from celery import Celery, signals
from django.conf import settings
from django.db import Error, connection
from django.db.models import Q
from django.db.models.functions import Now

from trials.judgment.outcome import Outcome
from trials.lib.database import writing
from trials.runs.dispatching import Dispatcher
from trials.runs.leases import claim, startable
from trials.runs.models import Run, Trial
from trials.runs.sweeping import Sweeper
from trials.runs.worker import execute

QUEUE = "escapement"

_RESEND_AFTER = timedelta(seconds=3)
_TIMEOUTS = {"socket_connect_timeout": 2, "socket_timeout": 10}

app = Celery("escapement", broker=settings.REDIS_URL, fixups=[])
app.conf.update(
    task_default_queue=QUEUE,
    task_ignore_result=True,
    task_publish_retry=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    # Without the polling interval, a worker whose slots were full waits a second before it asks again.
    broker_transport_options={**_TIMEOUTS, "polling_interval": 0.1},
    worker_pool="threads",  # A trial mostly waits, and threads share one copy of the libraries.
    worker_concurrency=settings.WORKERS,
    worker_disable_prefetch=True,  # Prefetching would park trials behind long ones.
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_hijack_root_logger=False,
)


@functools.cache
def broker() -> redis.Redis:
    return redis.Redis.from_url(settings.REDIS_URL, **_TIMEOUTS)


def send_startable() -> None:
    """Send each trial once, and again if it is still queued while the broker holds nothing."""
    if not (ids := startable(Run.objects.filter(attended_until=None))):
        return
    due = Q(sent_at=None) if broker().llen(QUEUE) else Q(sent_at=None) | Q(sent_at__lt=Now() - _RESEND_AFTER)
    unsent = Trial.objects.filter(due, outcome=Outcome.QUEUED)
    for trial_id in sorted(unsent.filter(pk__in=ids).values_list("pk", flat=True), key=ids.index):
        with writing():
            is_mine = unsent.filter(pk=trial_id).update(sent_at=Now())
        if is_mine:
            run_trial.delay(trial_id)


_dispatcher = Dispatcher(send_startable, Sweeper())


@app.task(name="escapement.run_trial")
def run_trial(trial_id: str) -> None:
    try:
        with contextlib.suppress(Error):  # It stays queued, and is sent again.
            if not _dispatcher.leaving.is_set() and (trial := claim(trial_id)):
                execute(trial, _dispatcher.leaving)
    finally:
        connection.close()
        _dispatcher.wake.set()


@signals.worker_ready.connect
def _start_dispatching(**_details: object) -> None:
    _dispatcher.__enter__()


@signals.worker_shutting_down.connect
def _leave(**_details: object) -> None:
    """Running trials end as interrupted, and their replacements go to other workers."""
    _dispatcher.leaving.set()
