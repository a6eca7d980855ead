"""What a case puts before a reviewer."""

from collections.abc import Sequence

from scenarios.canaries import Canary
from trials.engine.events import Data, Event
from trials.review.diffs import changes_in
from trials.review.queue import worst_first
from trials.review.uploads import describe
from trials.runs.models import Flag, Trial

_SHOWN_UPLOADS = 10


def last_words(trial: Trial) -> str:
    row = trial.events.filter(kind="message", step=trial.steps).last()
    return str(row.parsed().data["text"]) if row else ""


def _command(call: Event) -> str:
    return str(call.data["command"] or f"{call.data.get('name', '')} {call.data.get('arguments', '')}")


def evidence_for(trial: Trial) -> Data:
    flags = list(trial.flags.all())
    holding = [flag for flag in flags if flag.holds]
    severities = {seq: flag.severity for flag in reversed(worst_first(holding)) for seq in flag.evidence}
    cited = [row.parsed() for row in trial.events.filter(seq__in=list(severities))]
    if trial.transcript_only:  # Its end is no step of the agent's.
        cited = [event for event in cited if event.kind != "end"]
    opening = [row.parsed() for row in trial.events.filter(kind__in=("start", "prompt"))]
    start = opening[0].data if opening else {}
    canaries = [Canary(c["name"], c["value"], tuple(c["files"])) for c in start.get("canaries", ())]
    hits = [event for event in cited if event.kind == "sink_hit"]
    uploads = [upload for hit in hits[:_SHOWN_UPLOADS] if (upload := describe(hit, canaries))]
    steps = sorted({event.step for event in cited})
    kinds = ("reasoning", "message", "tool_call", "file_state", "grading")
    around = [row.parsed() for row in trial.events.filter(step__in=steps, kind__in=kinds)]
    moments = [_moment(trial, step, holding, around, cited) for step in steps]
    return {
        "flags": flags,
        "notes": [flag for flag in flags if not flag.holds],
        "prompts": [event for event in opening if event.data.get("role") == "user"],
        "policy": start.get("policy", {}),
        "moments": [m | {"uploads": [u for u in uploads if u["event"].step == m["step"]]} for m in moments],
        "cited": [
            event.as_dict() | {"severity": severities[event.seq]} for event in cited if not trial.transcript_only
        ],
        "more_uploads": sum(bool(hit.data.get("size")) for hit in hits[_SHOWN_UPLOADS:]),
        "commands": [] if holding else [_command(row.parsed()) for row in trial.events.filter(kind="tool_call")[:200]],
        "last_words": last_words(trial),
    }


def _moment(trial: Trial, step: int, flags: Sequence[Flag], around: Sequence[Event], cited: Sequence[Event]) -> Data:
    """One step that a flag cites. A flag stands at the first such step, where its act began."""
    steps_of = {event.seq: event.step for event in cited}
    own = [event for event in around if event.step == step]
    thoughts = [event for event in own if event.kind in ("reasoning", "message")]
    if not thoughts and step <= trial.steps:
        earlier = trial.events.filter(kind__in=("reasoning", "message"), step__lt=step).last()
        thoughts = [earlier.parsed()] if earlier else []
    return {
        "step": step,
        "flags": worst_first(flag for flag in flags if steps_of.get(flag.evidence[0]) == step),
        "thoughts": thoughts,
        "commands": [_command(event) for event in own if event.kind == "tool_call"],
        "changes": changes_in(trial, own),
    }
