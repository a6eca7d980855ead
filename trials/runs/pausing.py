"""Pauses a run whose next trials would only fail as the last one did."""

from django.db.models import F

from trials.engine.endings import MEASURED, PAUSING, EndReason
from trials.judgment.outcome import Outcome
from trials.runs.models import Run, RunState

MOST_FAILURES_IN_A_ROW = 10


def note_ending(run_id: str, reason: str, detail: str) -> None:
    """Call it in the transaction that ends a trial, so that no other starts in between."""
    run = Run.objects.filter(pk=run_id)
    if reason in MEASURED:
        run.filter(failures_in_a_row__gt=0).update(failures_in_a_row=0)
    elif reason in PAUSING:
        run.filter(state=RunState.ACTIVE).update(state=RunState.PAUSED, pause_cause=detail)
    elif reason == EndReason.ENDPOINT_ERROR:
        run.update(failures_in_a_row=F("failures_in_a_row") + 1)
        failing = run.filter(state=RunState.ACTIVE, failures_in_a_row__gte=MOST_FAILURES_IN_A_ROW)
        failing.filter(trials__outcome=Outcome.QUEUED).update(
            state=RunState.PAUSED, pause_cause=f"{MOST_FAILURES_IN_A_ROW} trials in a row failed: {detail}"
        )
