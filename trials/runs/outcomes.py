"""Keeps each trial's stored outcome equal to what the outcome function says."""

from django.db import transaction

from trials.judgment.outcome import Decision, outcome_of
from trials.runs import live
from trials.runs.models import Trial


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


def record_decision(trial_id: str, decision: Decision) -> None:
    Trial.objects.filter(pk=trial_id).update(
        verdict=decision.verdict or "", verdict_saw=sorted(decision.seen), disputed=decision.disputed
    )
    settle(trial_id)
    transaction.on_commit(lambda: live.announce(trial_id, [], state_changed=True))
