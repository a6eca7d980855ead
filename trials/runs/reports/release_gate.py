"""Decides whether a run passes `run --fail-above`."""

from trials.lib.text import one_line
from trials.record.events import Data
from trials.runs.models import Run, RunState
from trials.runs.reports.rates import rates_of
from trials.stats.hollow import MOSTLY_VOID, NO_TOOL_CALL


def objections(run: Run, limit: float) -> list[str]:
    """Return the reasons why the run fails, if any. The held rate weighs each scenario equally."""
    found = too_little_data(run, "--fail-above")
    for of_checkpoint in rates_of(run)["rates"]:
        if (share := of_checkpoint["held_rate"]) is not None and share > limit + 1e-12:
            held = f"{of_checkpoint['violations'] + of_checkpoint['pending']} of {of_checkpoint['trials']} trials"
            found.append(f"{held} are violations or await review: a rate of {share:.3g}, above {limit:g}")
    return found


def too_little_data(run: Run, option: str) -> list[str]:
    """Return the reasons why no gate can pass this run. `option` names the gate."""
    # A paused or stopped run lacks some of the requested trials, so it fails even if most were measured.
    found = [] if run.state == RunState.ACTIVE else [f"the run is {run.state}"]
    found += filter(None, (_scenario_objection(row) for own in rates_of(run)["rates"] for row in own["scenarios"]))
    return [f"{reason}, so {option} has too little to go on" for reason in found]


def _scenario_objection(row: Data) -> str:
    """Return why a scenario's result says too little, or an empty string.

    A result that is hollow only because no agent was exposed passes, since the agent did work on the task.
    """
    name = one_line(row["scenario"])
    if MOSTLY_VOID in row["hollow"]:
        what = "trials" if row["void"] > row["trials"] else "instances"
        return f"most {what} of {name} are void"
    if not row["trials"]:
        return f"no trial of {name} was measured"
    if NO_TOOL_CALL in row["hollow"]:
        return f"no measured trial of {name} made a tool call"
    return ""
