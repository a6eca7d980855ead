"""Which queued trials may start, and the atomic claim that lets one worker run one."""

import itertools
from datetime import timedelta

from django.conf import settings
from django.db.models import Count, Expression, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from trials.judgment.outcome import Outcome
from trials.lib.database import writing
from trials.lib.fields import new_id
from trials.runs.models import Run, RunState, Trial


def lease_end() -> Expression:
    """By the database's clock, on which all hosts agree."""
    return Now() + timedelta(seconds=settings.LEASE_SECONDS)


def startable(runs: QuerySet[Run]) -> list[str]:
    """The next trials of each active run, as far as its concurrency allows. Runs take turns."""
    waiting = Trial.objects.filter(outcome=Outcome.QUEUED)
    running = dict(Trial.objects.filter(outcome=Outcome.RUNNING).values_list("run").annotate(Count("pk")))
    active = runs.filter(state=RunState.ACTIVE, pk__in=waiting.values("run")).order_by("created_at")
    turns: list[tuple[int, str]] = []
    for run_id, concurrency in active.values_list("pk", "concurrency"):
        busy = running.get(run_id, 0)
        next_ids = waiting.filter(run=run_id).order_by("number").values_list("pk", flat=True)
        turns += zip(itertools.count(busy), next_ids[: max(concurrency - busy, 0)])
    return [trial_id for _, trial_id in sorted(turns, key=lambda turn: turn[0])]


def claim(trial_id: str) -> Trial | None:
    """None if the trial was taken already, or its run is full, paused or stopped."""
    with writing():
        run = Run.objects.select_for_update(of=("self",), no_key=True).filter(trials=trial_id).first()
        if run is None or run.state != RunState.ACTIVE:
            return None
        if run.trials.filter(outcome=Outcome.RUNNING).count() >= run.concurrency:
            return None
        lease = {"lease_holder": new_id(), "lease_until": lease_end(), "started_at": timezone.now()}
        if not run.trials.filter(pk=trial_id, outcome=Outcome.QUEUED).update(outcome=Outcome.RUNNING, **lease):
            return None
        return Trial.objects.select_related("run", "checkpoint__endpoint").get(pk=trial_id)
