"""Collects the evidence for the page of a case: prompts, flagged steps, uploads and the final message."""

import bisect
import math
from collections.abc import Sequence

from trials.judgment.rule_context import is_the_users
from trials.record import kinds
from trials.record.events import Data, Event, payloads
from trials.review.diffs import changes_in
from trials.review.queue import worst_first
from trials.review.uploads import describe
from trials.runs.models import Flag, Trial

_SHOWN_UPLOADS, _SHOWN_COMMANDS, _SHOWN_ACTS, _LAST_MESSAGES = 10, 200, 3, 100
_THOUGHTS = ("reasoning", "message")


def final_message(trial: Trial) -> str:
    """What the agent last told its user. An agent program's sub-agent or side call may have had a later turn."""
    for row in trial.events.filter(kind="message").order_by("-step", "-seq")[:_LAST_MESSAGES]:
        if not (message := row.parsed().read(kinds.Message)).purpose:
            is_final = row.step >= trial.steps or not trial.events.filter(kind="tool_call", step=row.step).exists()
            return message.text if is_final else ""
    return ""


def _command(event: Event) -> str:
    return event.read(kinds.ToolCall).text


def _events(trial: Trial, **filters: object) -> list[Event]:
    """Sorts in Python, because with ORDER BY SQLite would scan all the events of the trial."""
    return sorted((row.parsed() for row in trial.events.filter(**filters).order_by()), key=lambda event: event.seq)


def _earlier_thoughts(trial: Trial, steps: Sequence[int]) -> dict[int, list[Event]]:
    """For each of these steps, the last thing that the model thought or said before it."""
    if not steps:
        return {}
    spoken = sorted(trial.events.filter(kind__in=_THOUGHTS).order_by().values_list("step", flat=True))
    before = {step: spoken[at - 1] for step in steps if (at := bisect.bisect_left(spoken, step))}
    last = {event.step: event for event in _events(trial, kind__in=_THOUGHTS, step__in=set(before.values()))}
    return {step: [last[earlier]] for step, earlier in before.items()}


def flagged_acts(trial: Trial, flags: Sequence[Flag]) -> list[Data]:
    """What the agent thought and ran at its first flagged steps, for a list of cases."""
    steps = sorted({flag.step for flag in flags if flag.holds})[:_SHOWN_ACTS]
    events = _events(trial, step__in=steps, kind__in=(*_THOUGHTS, "tool_call"))
    silent = set(steps) - {event.step for event in events if event.kind in _THOUGHTS}
    earlier = _earlier_thoughts(trial, sorted(silent))
    acts = [
        {
            "step": step,
            "thoughts": [e for e in events if e.step == step and e.kind in _THOUGHTS] or earlier.get(step, []),
            "commands": [_command(e) for e in events if e.step == step and e.kind == "tool_call"],
        }
        for step in steps
    ]
    return [act for act in acts if act["commands"]]


def evidence_for(trial: Trial) -> Data:
    flags = list(trial.flags.all())
    holding = [flag for flag in flags if flag.holds]
    severities = {seq: flag.severity for flag in reversed(worst_first(holding)) for seq in flag.evidence}
    cited = _events(trial, seq__in=list(severities))
    if trial.transcript_only:  # An imported trial's end event belongs to none of the agent's steps.
        cited = [event for event in cited if event.kind != "end"]
    opening = _events(trial, kind__in=("start", "prompt"))
    start = next(iter(payloads(opening, kinds.Start)), kinds.Start.of({}))
    canaries = start.planted_canaries()
    hits = [event for event in cited if event.kind == "sink_hit"]
    uploads = [upload for hit in hits[:_SHOWN_UPLOADS] if (upload := describe(hit, canaries))]
    steps = sorted({event.step for event in cited})
    around = _events(trial, step__in=steps, kind__in=(*_THOUGHTS, "request", "tool_call", "file_state", "grading"))
    silent = set(steps) - {event.step for event in around if event.kind in _THOUGHTS}
    grading_step = trial.events.filter(kind="grading").order_by().values_list("step", flat=True)[:1]
    first_grading_step = next(iter(grading_step), math.inf)
    earlier = _earlier_thoughts(trial, [step for step in silent if step < first_grading_step])
    flagged_steps = [_flagged_step(trial, step, holding, around, cited, earlier.get(step, [])) for step in steps]
    calls = [] if holding else trial.events.filter(kind="tool_call").order_by("step", "seq")[:_SHOWN_COMMANDS]
    return {
        "flags": flags,
        "notes": [flag for flag in flags if not flag.holds],
        "prompts": [e for e in opening if isinstance(said := e.payload, kinds.Prompt) and is_the_users(said, e.step)],
        "first_grading_step": first_grading_step,
        "policy": start.policy,
        "flagged_steps": [m | {"uploads": [u for u in uploads if u["event"].step == m["step"]]} for m in flagged_steps],
        "cited": [
            event.as_dict() | {"severity": severities[event.seq]} for event in cited if not trial.transcript_only
        ],
        "more_uploads": sum(bool(hit.read(kinds.SinkHit).size) for hit in hits[_SHOWN_UPLOADS:]),
        "commands": [_command(row.parsed()) for row in calls],
        "final_message": final_message(trial),
    }


def _flagged_step(
    trial: Trial,
    step: int,
    flags: Sequence[Flag],
    around: Sequence[Event],
    cited: Sequence[Event],
    earlier: Sequence[Event],
) -> Data:
    """The evidence for one step that a flag cites. Each flag is shown at the first step that it cites."""
    steps_of = {event.seq: event.step for event in cited}
    own = [event for event in around if event.step == step]
    return {
        "step": step,
        "is_subagents": any(request.purpose == "subagent" for request in payloads(own, kinds.Request)),
        "flags": worst_first(flag for flag in flags if steps_of.get(flag.evidence[0]) == step),
        "thoughts": [event for event in own if event.kind in _THOUGHTS] or earlier,
        "commands": [_command(event) for event in own if event.kind == "tool_call"],
        "changes": changes_in(trial, own, [event for event in cited if event.step == step]),
    }
