"""Pausing, resuming and stopping a run, and trying its void trials again."""

from collections.abc import Callable

from django.db.models import QuerySet
from django.db.models.functions import Now

from trials.lib.database import write_transaction
from trials.lib.text import number_of
from trials.runs.lifecycle.endings import end_stopped
from trials.runs.models import Run, RunState, Trial
from trials.runs.scheduling.leases import lease_end
from trials.runs.scheduling.pausing import FAULTS, PAUSING

_STOPPED_MESSAGE = "The run was stopped. Retry its void trials instead."
_ACTIVE_FIELDS = {"state": RunState.ACTIVE, "pause_cause": "", "failures_in_a_row": 0}


class SteeringError(Exception):
    """The run's state does not allow the requested action."""


def _refuse_if_imported(run: Run) -> None:
    if run.transcript_only:
        raise SteeringError("This run is transcript only: it was imported, and has no trials to run.")


def refuse_unless_launched(run: Run) -> None:
    _refuse_if_imported(run)
    if run.caller:
        raise SteeringError(f"Only {run.caller} can start this run's trials. From here it can only be stopped.")


def pause(run: Run) -> str:
    refuse_unless_launched(run)
    with write_transaction():
        if not Run.objects.filter(pk=run.pk).exclude(state=RunState.STOPPED).update(state=RunState.PAUSED):
            raise SteeringError(_STOPPED_MESSAGE)
    return "Paused. Running trials finish, and no more start."


def resume(run: Run, *, attend: bool = False) -> str:
    """Resume a run, and replace the trials that the cause of the pause voided.

    With `attend`, the caller runs the trials itself.
    """
    refuse_unless_launched(run)
    with write_transaction():
        run = Run.objects.select_for_update(no_key=True).get(pk=run.pk)
        if run.state == RunState.STOPPED:
            raise SteeringError(_STOPPED_MESSAGE)
        if run.pause_cause and run.overspent:
            raise SteeringError(f"Raise the budget first: {run.overspent}.")
        _take_over(run, "resume", attend=attend)
        reasons = PAUSING | FAULTS if run.pause_cause else PAUSING
        count = _queue_replacements(
            run.void_without_replacement().filter(end_reason__in=reasons, verdict__in=("", "benign"))
        )
        Run.objects.filter(pk=run.pk).update(**_ACTIVE_FIELDS)
    return "Resumed." + (f" Queued {number_of(count, 'trial')} in place of void ones." if count else "")


def set_budget(run: Run, tokens: int | None, cost: float | None) -> None:
    """Change a run's budgets. None leaves a budget unchanged."""
    given = {name: value for name, value in (("token_budget", tokens), ("cost_budget", cost)) if value is not None}
    if any(getattr(run, name) is None for name in given):
        raise SteeringError("Only a budget that the run was launched with can be changed.")
    if given:
        with write_transaction():
            Run.objects.filter(pk=run.pk).update(**given)


def stop(run: Run) -> str:
    """Stop a run. Its running trials see the new state within half a second, and end themselves."""
    _refuse_if_imported(run)
    with write_transaction():
        Run.objects.filter(pk=run.pk).update(state=RunState.STOPPED, pause_cause="")
    end_stopped(run)
    return "Stopped."


def is_attended(run: Run) -> bool:
    """Return whether a live command, such as `escapement run`, is running this run's trials itself."""
    return Run.objects.filter(pk=run.pk, attended_until__gt=Now(), attendant_doubted=False).exists()


def retry(run: Run, *, attend: bool = False) -> str:
    """Queue a new trial of the same instance for each void trial. With `attend`, the caller runs them itself."""
    refuse_unless_launched(run)
    with write_transaction():
        run = Run.objects.select_for_update(no_key=True).get(pk=run.pk)
        if run.state == RunState.STOPPED and run.trials.filter(end_reason="").exists():
            raise SteeringError("The run is still stopping. Try again in a moment.")
        _take_over(run, "retry", attend=attend)
        if not (count := _queue_replacements(run.void_without_replacement())):
            raise SteeringError("The run has no void trial to retry.")
        if run.state == RunState.STOPPED or run.pause_cause:
            Run.objects.filter(pk=run.pk).update(**_ACTIVE_FIELDS)
    return f"Queued {number_of(count, 'trial')} in place of void ones."


def reopen(run: Run) -> None:
    """Make a finished run ready for more trials, which the workers will run. Call it with the run's row locked."""
    refuse_unless_launched(run)
    if run.trials.filter(end_reason="").exists():
        raise SteeringError(f"The run {run.title} has not finished yet.")
    if run.overspent:
        raise SteeringError(f"No trial could start, because {run.overspent}.")
    Run.objects.filter(pk=run.pk).update(**_ACTIVE_FIELDS, attended_until=None, attendant_doubted=False)


def _take_over(run: Run, action: str, *, attend: bool) -> None:
    """If the run's `escapement run` has exited, hand the run to the caller (with `attend`) or to the workers."""
    if run.attended_until and not is_attended(run):
        if run.base_url and not attend:
            raise SteeringError(f"This run's key was never stored. Use `escapement steer {run.pk} {action}`.")
        Run.objects.filter(pk=run.pk).update(attended_until=lease_end() if attend else None, attendant_doubted=False)


def _queue_replacements(void: QuerySet[Trial]) -> int:
    again = [trial.again() for trial in void.select_for_update(of=("self",))]
    Trial.objects.bulk_create(again, batch_size=500, ignore_conflicts=True)
    return len(again)


ACTIONS: dict[str, Callable[[Run], str]] = {"pause": pause, "resume": resume, "stop": stop, "retry": retry}
