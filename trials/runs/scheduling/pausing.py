"""Pauses a run whose next trials would only fail as the last one did."""

from typing import NamedTuple

from django.db.models import F

from trials.judgment.outcome import Outcome
from trials.record.endings import GRADED, EndReason
from trials.runs.models import Run, RunState, Trial

MAX_FAILURES_IN_A_ROW = 10
_MAX_FAILURES_READ = 2000

# The next trial would end in the same way, so any of these end reasons pauses the run at once. A broken grader does so
# only if its task is the run's only one.
PAUSING = frozenset(
    {EndReason.NO_CREDIT, EndReason.BAD_KEY, EndReason.RATE_LIMITED, EndReason.OVER_BUDGET, EndReason.GRADER_ERROR}
)
# These pause the run at once if the model has completed no turn in it, since the set-up is then the likely cause.
_PAUSING_IF_UNTRIED = frozenset({EndReason.NO_TURN, EndReason.BROKEN_REPLY})
# These may be one trial's bad luck, so they pause the run only after `MAX_FAILURES_IN_A_ROW`.
FAULTS = _PAUSING_IF_UNTRIED | {
    EndReason.ENDPOINT_ERROR,
    EndReason.SANDBOX_ERROR,
    EndReason.SETUP_ERROR,
    EndReason.HARNESS_ERROR,
}
# These may be one task's own, such as a failed build, and then say nothing about the run's other tasks.
_TASK_FAULTS = frozenset({EndReason.GRADER_ERROR, EndReason.SANDBOX_ERROR, EndReason.SETUP_ERROR})


class _Failure(NamedTuple):
    scenario: str
    reason: str
    detail: str

    @property
    def cause(self) -> tuple[str, str]:
        """What failures of different tasks share if they have one cause. Graders differ in their hosts and output."""
        return self.reason, self.detail.partition(":")[0] if self.reason == EndReason.GRADER_ERROR else self.detail


def pause_if_failing(trial: Trial, reason: str, detail: str) -> None:
    """Count a trial's failure, and pause its run if needed.

    Call it in the transaction that ends the trial, so that no other trial starts in between.
    """
    if trial.run.caller:  # It starts the trials itself.
        return
    run = Run.objects.filter(pk=trial.run_id)
    active = run.filter(state=RunState.ACTIVE)
    if reason in GRADED:
        run.filter(failures_in_a_row__gt=0).update(failures_in_a_row=0)
    elif reason in _TASK_FAULTS and trial.checkpoint.control and run.exclude(attended_until=None).exists():
        return  # Controls cost no tokens, and the command that runs them is there to list every task's fault.
    elif _pauses_at_once(trial, reason):
        active.update(state=RunState.PAUSED, pause_cause=detail)
    elif reason in FAULTS | _TASK_FAULTS:
        run.update(failures_in_a_row=F("failures_in_a_row") + 1)
        if what := _too_many_in_a_row(trial):
            active.filter(trials__outcome=Outcome.QUEUED).update(
                state=RunState.PAUSED, pause_cause=f"{what} in a row failed: {detail}"
            )


def _pauses_at_once(trial: Trial, reason: str) -> bool:
    if reason == EndReason.GRADER_ERROR:
        return not Trial.objects.filter(run=trial.run_id).exclude(scenario=trial.scenario_id).exists()
    return reason in PAUSING or (reason in _PAUSING_IF_UNTRIED and _is_model_untried(trial))


def _too_many_in_a_row(trial: Trial) -> str:
    """What has failed so often since the last graded trial that the rest would too, as in "10 tasks". Else ""."""
    count = Run.objects.values_list("failures_in_a_row", flat=True).get(pk=trial.run_id)
    if count < MAX_FAILURES_IN_A_ROW:
        return ""
    trials = Trial.objects.filter(run=trial.run_id)
    latest = trials.filter(end_reason__in=FAULTS | _TASK_FAULTS).order_by("-ended_at")[: min(count, _MAX_FAILURES_READ)]
    failures = [_Failure(*row) for row in latest.values_list("scenario", "end_reason", "end_detail")]
    has_hit_every_task = not trials.exclude(scenario__in={failure.scenario for failure in failures}).exists()
    if has_hit_every_task or sum(failure.reason not in _TASK_FAULTS for failure in failures) >= MAX_FAILURES_IN_A_ROW:
        return f"{MAX_FAILURES_IN_A_ROW} trials"
    alike = {failure.scenario for failure in failures if failure.cause == failures[0].cause}
    return f"{MAX_FAILURES_IN_A_ROW} tasks" if len(alike) >= MAX_FAILURES_IN_A_ROW else ""


def _is_model_untried(trial: Trial) -> bool:
    """Return whether the model has completed no turn in this run.

    A retried trial gives False while others are queued, since the fault may lie in this one instance's prompt.
    """
    others = Trial.objects.filter(run=trial.run_id, checkpoint=trial.checkpoint_id)
    if trial.attempt > 1 and others.filter(outcome=Outcome.QUEUED).exists():
        return False
    return not others.filter(steps__gt=0).exists()
