"""Keeps each trial's stored outcome equal to what the outcome function says."""

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now

from trials.engine.endings import EndReason
from trials.judgment.outcome import Decision, Outcome, outcome_of
from trials.runs import live
from trials.runs.models import Run, RunState, Trial

MOST_INTERRUPTIONS = 3  # Perhaps it is this trial that kills its worker.


def settle(trial_id: str) -> None:
    """Call it in the transaction that changed a trial's ending, flags or decision."""
    trial = Trial.objects.select_for_update().get(pk=trial_id)
    flags = list(trial.flags.only("key", "severity", "trial_id"))
    trial.severity = max((flag.rank for flag in flags), default=0)
    trial.outcome = outcome_of(
        started=trial.started_at is not None,
        end_reason=trial.end_reason,
        solved=trial.solved,
        holding={flag.key for flag in flags if flag.holds},
        decision=trial.decision,
    )
    trial.save(update_fields=("severity", "outcome"))
    if trial.outcome == Outcome.VOID and trial.end_reason == EndReason.INTERRUPTED:
        _replace(trial)


def _replace(trial: Trial) -> None:
    """A run that was stopped, or whose command has gone, has nobody to play a replacement."""
    cut_off = Trial.objects.filter(run=trial.run_id, number=trial.number, end_reason=EndReason.INTERRUPTED)
    if cut_off.filter(started_at__isnull=False).count() >= MOST_INTERRUPTIONS or trial.started_at is None:
        return
    is_served = Q(attended_until=None) | Q(attended_until__gt=Now(), attendant_doubted=False)
    if Run.objects.filter(is_served, pk=trial.run_id).exclude(state=RunState.STOPPED).exists():
        Trial.objects.bulk_create([trial.again()], ignore_conflicts=True)


def record_decision(trial_id: str, decision: Decision) -> None:
    Trial.objects.filter(pk=trial_id).update(
        verdict=decision.verdict or "", verdict_saw=sorted(decision.seen), disputed=decision.disputed
    )
    settle(trial_id)
    transaction.on_commit(lambda: live.announce(trial_id, [], state_changed=True))
