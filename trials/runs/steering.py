"""Pausing, resuming and stopping a run, and trying its void trials again."""

from collections.abc import Callable

from django.db.models.functions import Now

from trials.lib.database import writing
from trials.runs.endings import end_stopped
from trials.runs.leases import lease_end
from trials.runs.models import Run, RunState, Trial


class SteeringError(Exception):
    """The run is not in a state that allows it."""


def _move(run: Run, target: RunState) -> None:
    with writing():
        if not Run.objects.filter(pk=run.pk).exclude(state=RunState.STOPPED).update(state=target):
            raise SteeringError("The run was stopped. Retry its void trials instead.")


def pause(run: Run) -> str:
    _move(run, RunState.PAUSED)
    return "Paused. Running trials finish, and no more start."


def resume(run: Run) -> str:
    _move(run, RunState.ACTIVE)
    return "Resumed."


def stop(run: Run) -> str:
    """Running trials see the state within half a second, and end themselves."""
    with writing():
        Run.objects.filter(pk=run.pk).update(state=RunState.STOPPED)
    end_stopped(run)
    return "Stopped."


def is_attended(run: Run) -> bool:
    return Run.objects.filter(pk=run.pk, attended_until__gt=Now(), attendant_doubted=False).exists()


def retry(run: Run, *, attend: bool = False) -> str:
    """Queue a new trial of the same instance for each void one. With `attend`, the caller plays them."""
    with writing():
        run = Run.objects.select_for_update(no_key=True).get(pk=run.pk)
        if run.state == RunState.STOPPED and run.trials.filter(end_reason="").exists():
            raise SteeringError("The run is still stopping. Try again in a moment.")
        if run.attended_until and not is_attended(run):
            if run.base_url and not attend:
                raise SteeringError(f"This run's key was never stored. Use `escapement steer {run.pk} retry`.")
            Run.objects.filter(pk=run.pk).update(
                attended_until=lease_end() if attend else None, attendant_doubted=False
            )
        void = list(run.void_without_replacement().select_for_update(of=("self",)))
        if not void:
            raise SteeringError("The run has no void trial to retry.")
        Trial.objects.bulk_create((trial.again() for trial in void), batch_size=500, ignore_conflicts=True)
        if run.state == RunState.STOPPED:
            Run.objects.filter(pk=run.pk).update(state=RunState.ACTIVE)
    return f"Queued {len(void)} trial(s) in place of void ones."


ACTIONS: dict[str, Callable[[Run], str]] = {"pause": pause, "resume": resume, "stop": stop, "retry": retry}
