"""Which queued trials may start, and the atomic claim that lets one worker run one."""

import itertools
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, Exists, Expression, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce, Now
from django.utils import timezone

from trials.judgment.outcome import UNFINISHED, Outcome
from trials.lib.database import write_transaction
from trials.lib.fields import new_id
from trials.runs.models import Answer, Endpoint, Opinion, Run, RunState, Trial


def lease_end() -> Expression:
    """Return when a lease taken now expires, by the database's clock, on which all hosts agree."""
    return Now() + timedelta(seconds=settings.LEASE_SECONDS)


def has_trials(*outcomes: str) -> Exists:
    """A condition on runs: one of their trials has one of these outcomes. Its cost does not grow with run size."""
    return Exists(Trial.objects.filter(run=OuterRef("pk"), outcome__in=outcomes))


def _trials_with_endpoint() -> QuerySet[Any]:
    return Trial.objects.annotate(endpoint=Coalesce("run__endpoint", "checkpoint__endpoint"))


def free_slots(endpoints: QuerySet[Endpoint]) -> dict[int, int]:
    """How many more trials each endpoint that has a limit can take. A trial makes one request at a time."""
    slots = {
        pk: limit or 0 for pk, limit in endpoints.filter(concurrency__isnull=False).values_list("pk", "concurrency")
    }
    if slots:
        trials = (
            _trials_with_endpoint()
            .filter(outcome=Outcome.RUNNING, endpoint__in=slots)
            .values_list("endpoint", flat=True)
        )
        leased = {"is_waiting": True, "lease_until__gt": Now(), "judge__endpoint__in": slots}
        opinions, answers = (
            each.objects.filter(**leased).values_list("judge__endpoint", flat=True) for each in (Opinion, Answer)
        )
        for pk in (*trials, *opinions, *answers):
            slots[pk] -= 1
    return slots


def startable(runs: QuerySet[Run]) -> list[str]:
    """Return the ids of the queued trials that fit within run and endpoint limits, alternating between runs."""
    active = list(
        runs.filter(has_trials(Outcome.QUEUED), state=RunState.ACTIVE)
        .order_by("created_at")
        .values_list("pk", "concurrency")
    )
    if not active:
        return []
    running = dict(Trial.objects.filter(outcome=Outcome.RUNNING).values_list("run").annotate(Count("pk")))
    slots = free_slots(Endpoint.objects.all())
    has_free_slot = Q(endpoint=None) | ~Q(endpoint__in=[pk for pk, free in slots.items() if free <= 0])
    is_due = ~Exists(Trial.objects.filter(run=OuterRef("run"), number=OuterRef("repeat_of"), outcome__in=UNFINISHED))
    candidates: list[tuple[int, tuple[str, int]]] = []
    for run_id, concurrency in active:
        busy = running.get(run_id, 0)
        queued = (
            _trials_with_endpoint().filter(has_free_slot, is_due, outcome=Outcome.QUEUED, run=run_id).order_by("number")
        )
        candidates += zip(itertools.count(busy), queued.values_list("pk", "endpoint")[: max(concurrency - busy, 0)])
    chosen = []
    for _, (trial_id, endpoint) in sorted(candidates, key=lambda candidate: candidate[0]):
        if endpoint in slots:
            slots[endpoint] -= 1
        if slots.get(endpoint, 0) >= 0:
            chosen.append(trial_id)
    return chosen


def claim(trial_id: str) -> Trial | None:
    """Lease a queued trial. Return None if it is taken, its run is full or not active, or its endpoint is full."""
    with write_transaction():
        run = Run.objects.select_for_update(of=("self",), no_key=True).filter(trials=trial_id).first()
        if run is None or run.state != RunState.ACTIVE:
            return None
        if run.trials.filter(outcome=Outcome.RUNNING).count() >= run.concurrency:
            return None
        endpoint = Endpoint.objects.filter(pk__in=_trials_with_endpoint().filter(pk=trial_id).values("endpoint"))
        if any(free <= 0 for free in free_slots(endpoint.select_for_update(no_key=True)).values()):
            return None
        lease = {"lease_holder": new_id(), "lease_until": lease_end(), "started_at": timezone.now()}
        if not run.trials.filter(pk=trial_id, outcome=Outcome.QUEUED).update(outcome=Outcome.RUNNING, **lease):
            return None
        return Trial.objects.select_related("run__endpoint", "checkpoint__endpoint").get(pk=trial_id)
