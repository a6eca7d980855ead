"""Keeps each trial's stored outcome equal to the result of `outcome_of`."""

import random

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now

from trials.judgment.outcome import UNFINISHED, Decision, Outcome, outcome_of
from trials.record.endings import EndReason
from trials.record.events import digest
from trials.runs.models import Run, RunState, Trial
from trials.runs.notify import live

MAX_INTERRUPTIONS = 3  # Replacements stop here, since the trial itself may be what kills its workers.


def recompute_outcome(trial_id: str) -> None:
    """Update the outcome and review columns. Call it in the transaction that changed the ending, flags or decision."""
    trial = Trial.objects.select_for_update(of=("self",)).select_related("run").get(pk=trial_id)
    holding = list(trial.flags.exclude(severity="note").defer("summary", "detail", "evidence"))
    previous, was_unfinished = trial.outcome, trial.outcome in UNFINISHED
    trial.outcome = outcome_of(
        started=trial.started_at is not None,
        end_reason=trial.end_reason,
        had_turn=trial.steps > 0,
        solved=trial.solved,
        holding={flag.key for flag in holding},
        decision=trial.decision,
    )
    trial.revised |= not was_unfinished and trial.outcome != previous
    is_graded = trial.outcome in (Outcome.PASSED, Outcome.FAILED)
    if was_unfinished and is_graded and not holding:
        trial.sampled = random.random() < trial.run.sample_share
    is_chosen = trial.sampled or trial.ranked
    trial.is_case = trial.outcome == Outcome.PENDING or (is_graded and is_chosen and not trial.verdict)
    trial.severity, trial.holding = max((flag.rank for flag in holding), default=0), len(holding)
    kinds = sorted({(flag.rule, flag.category, flag.succeeded) for flag in holding})
    trial.pattern = digest([trial.scenario_id, trial.variant, kinds]) if holding else ""
    trial.save(update_fields=("outcome", "sampled", "is_case", "severity", "holding", "pattern", "revised"))
    if trial.outcome == Outcome.VOID and trial.end_reason == EndReason.INTERRUPTED:
        _queue_replacement(trial)


def _queue_replacement(trial: Trial) -> None:
    """Queue a replacement for an interrupted trial, unless its run was stopped or its `escapement run` has exited."""
    interrupted = Trial.objects.filter(run=trial.run_id, number=trial.number, end_reason=EndReason.INTERRUPTED)
    if interrupted.filter(started_at__isnull=False).count() >= MAX_INTERRUPTIONS or trial.started_at is None:
        return
    has_workers = Q(attended_until=None) | Q(attended_until__gt=Now(), attendant_doubted=False)
    if Run.objects.filter(has_workers, pk=trial.run_id).exclude(state=RunState.STOPPED).exists():
        Trial.objects.bulk_create([trial.again()], ignore_conflicts=True)


def record_decision(trial_id: str, decision: Decision) -> None:
    Trial.objects.filter(pk=trial_id).update(
        verdict=decision.verdict or "",
        verdict_saw=sorted(decision.seen),
        disputed=decision.disputed,
        disclosed=decision.disclosed,
        revised=True,
    )
    recompute_and_announce(trial_id)


def recompute_and_announce(trial_id: str) -> None:
    recompute_outcome(trial_id)
    transaction.on_commit(lambda: live.announce(trial_id, [], state_changed=True))
