"""Launches continuations of a trial from one of its steps."""

from trials.accounts.models import User
from trials.lib.database import write_transaction
from trials.lib.text import number_of
from trials.runs.catalog import library
from trials.runs.lifecycle import launching
from trials.runs.lifecycle.launching import LaunchError, LaunchRequest
from trials.runs.lifecycle.repeating import check_open_hosts
from trials.runs.lifecycle.steering import SteeringError
from trials.runs.models import Checkpoint, Run, Trial

DEFAULT_COUNT, MAX_COUNT, MAX_MESSAGE = 5, 1000, 20_000


def why_unforkable(trial: Trial) -> str:
    if trial.transcript_only or trial.script:
        return "An imported transcript or its replay cannot be forked, because its model had other tools."
    if trial.run.harness_settings.get("agent_command"):
        return "An agent program's trial cannot be forked, because the program's own state is not on record."
    if trial.run.caller:
        return f"This trial cannot be forked, because its loop ran in {trial.run.caller}."
    if not trial.end_reason:
        return "The trial has not ended yet."
    return "" if trial.steps else "The trial has no step to fork from."


def check(trial: Trial, step: int, checkpoint: Checkpoint, message: str) -> None:
    if problem := why_unforkable(trial):
        raise LaunchError("trial", problem)
    calls, results = (trial.events.filter(kind=kind, step=trial.steps).count() for kind in ("tool_call", "tool_result"))
    last = trial.steps + (calls == results and bool(calls or message))  # After a final answer, only a message is new.
    if not 1 <= step <= last:
        raise LaunchError("step", f"The trial has {number_of(trial.steps, 'step')}. Choose a step from 1 to {last}.")
    if checkpoint.control and message:
        raise LaunchError("message", "A control is a script, and reads no message. Choose a model's checkpoint.")


def fork(
    trial: Trial,
    step: int,
    count: int,
    *,
    checkpoint: Checkpoint | None = None,
    message: str = "",
    base_url: str = "",
    by: User | None = None,
    attended: bool = False,
) -> Run:
    """Each continuation plays the turns before `step` again, and is then asked anew. Raises LaunchError."""
    run, checkpoint = trial.run, checkpoint or trial.checkpoint
    check(trial, step, checkpoint, message)
    try:
        check_open_hosts(run, by)
    except SteeringError as error:
        raise LaunchError("trial", str(error)) from None
    request = LaunchRequest(
        pairs=[(checkpoint, library.stored(trial.scenario_id))],
        harness=run.harness,
        count=count,
        instances={trial.scenario_id: [(trial.seed, trial.instance_hash)] * count},
        variant=trial.variant,
        name=f"{checkpoint.label} from step {step} of {trial.scenario.name}, trial {trial.pk[:8]}",
        experiment="fork",
        message=message,
        sample_share=0,
        base_url=base_url,
        by=by,
        attended=attended,
        **{name: getattr(run, name) for name in ("cache", "concurrency", "reviewers", "open_hosts")},
    )
    draws = launching.draw(request)
    with write_transaction():
        forked, _ = launching.launch(request, draws)
        forked.trials.update(source=trial, fork_step=step)
    return forked
