"""Ends trials that cannot end themselves: stopped before they began, or cut off by a fault."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from trials.judgment.outcome import UNFINISHED, Outcome
from trials.lib import plain_sql
from trials.lib.database import write_transaction
from trials.lib.keys import signer
from trials.record import events, kinds
from trials.record.endings import EndReason
from trials.record.seal import seal_after
from trials.runs.judging.outcomes import recompute_outcome
from trials.runs.models import Event, Run, RunState, Trial
from trials.runs.notify import live
from trials.runs.scheduling.leases import has_trials
from trials.runs.storage.search_index import passages_of
from trials.runs.storage.tally import Tally

_BATCH_SIZE = 100
_GRACE_SECONDS = 7  # Longer than a connection attempt that began just before the database came back.


def end_from_outside(trials: QuerySet[Trial], reason: EndReason, detail: str = "") -> list[str]:
    """Append `end` and `seal` events to unended trials, and return their ids. A live worker loses its lease."""
    ended: list[str] = []
    while True:
        with write_transaction():  # In batches, so that running trials can write in between.
            unended = trials.filter(end_reason="").select_for_update(of=("self",))
            batch = list(unended.order_by("pk").values_list("pk", flat=True)[:_BATCH_SIZE])
            for trial_id in batch:
                _end(trial_id, reason, detail)
        ended += batch
        if not batch:
            return ended


def _end(trial_id: str, reason: EndReason, detail: str) -> None:
    row = Event.objects.filter(trial=trial_id).last()
    last = row.parsed() if row else None
    end = events.Event.following(last, last.step if last else 0, kinds.End.because(reason, detail))
    closing, tally = [end, seal_after(end, trial_id, signer())], Tally()
    rows = Event.objects.bulk_create(Event.of(trial_id, event) for event in closing)
    for event in closing:
        tally.add(event)
    columns = {key: value for key, value in tally.columns().items() if key not in ("steps", "tool_calls")}
    Trial.objects.filter(pk=trial_id).update(**columns, lease_holder="")
    if last:
        plain_sql.insert_missing(passages_of(trial_id))
    recompute_outcome(trial_id)
    transaction.on_commit(lambda: live.announce(trial_id, rows, state_changed=True))


def reap() -> None:
    """End the trials of dead workers, of dead `escapement run` commands, and of stopped runs.

    A lease also expires while the database is down. So an expired lease is first marked as doubted, which succeeds only
    once the database works again. A live holder then has a grace period in which to renew it.
    """
    grace = Now() + timedelta(seconds=min(_GRACE_SECONDS, settings.LEASE_SECONDS))
    waiting = Trial.objects.filter(outcome=Outcome.QUEUED)
    expired = Trial.objects.filter(outcome=Outcome.RUNNING, lease_until__lt=Now())
    unattended = Run.objects.filter(has_trials(*UNFINISHED), attended_until__lt=Now())
    abandoned = unattended.exclude(state=RunState.PAUSED)  # A paused run's trials wait for `steer resume`.
    if expired.exists() or abandoned.exists():
        with write_transaction():
            abandoned.filter(attendant_doubted=False).update(attendant_doubted=True, attended_until=grace)
            expired.filter(lease_doubted=False).update(lease_doubted=True, lease_until=grace)
        end_from_outside(expired.filter(lease_doubted=True), EndReason.INTERRUPTED, "its worker stopped answering")
        for run in abandoned.filter(attendant_doubted=True):
            orphans = waiting.filter(run=run, run__attendant_doubted=True)
            end_from_outside(orphans, EndReason.INTERRUPTED, "the command that launched it has gone")
    for run in Run.objects.filter(has_trials(Outcome.QUEUED), state=RunState.STOPPED):
        end_stopped(run)


def end_stopped(run: Run) -> None:
    """End a stopped run's queued trials. Each batch rechecks the state, sparing trials that a retry has queued."""
    end_from_outside(run.trials.filter(outcome=Outcome.QUEUED, run__state=RunState.STOPPED), EndReason.STOPPED)
