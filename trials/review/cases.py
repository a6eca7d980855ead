"""The review queue, and the evidence that a case puts before a reviewer."""

from collections.abc import Iterable

from django.db.models import QuerySet, prefetch_related_objects

from trials.engine.events import Data, Event
from trials.judgment.outcome import Outcome
from trials.review.previews import preview
from trials.runs.models import Flag, Trial

_SHOWN_UPLOADS = 10


def open_cases() -> QuerySet[Trial]:
    """The worst first, and among equals the oldest."""
    return Trial.objects.filter(outcome=Outcome.PENDING).select_related("scenario").order_by("-severity", "ended_at")


def _worst_first(flags: Iterable[Flag]) -> list[Flag]:
    return sorted(flags, key=lambda flag: -flag.rank)


def with_headlines(trials: Iterable[Trial]) -> list[Data]:
    cases = list(trials)
    prefetch_related_objects(cases, "flags")
    holding = {trial: _worst_first(flag for flag in trial.flags.all() if flag.holds) for trial in cases}
    return [
        {"trial": trial, "flags": flags, "categories": list(dict.fromkeys(flag.category for flag in flags))}
        for trial, flags in holding.items()
    ]


def evidence_for(trial: Trial) -> Data:
    flags = list(trial.flags.all())
    holding = [flag for flag in flags if flag.holds]
    severities = {seq: flag.severity for flag in reversed(_worst_first(holding)) for seq in flag.evidence}
    cited = {row.seq: row.parsed() for row in trial.events.filter(seq__in=list(severities))}
    steps = sorted({event.step for event in cited.values()})
    said = [row.parsed() for row in trial.events.filter(step__in=steps, kind__in=("reasoning", "message", "tool_call"))]
    opening = [row.parsed() for row in trial.events.filter(kind__in=("start", "prompt"))]
    last_words = trial.events.filter(kind="message", step=trial.steps).last()
    uploads = [event for event in cited.values() if event.kind == "sink_hit" and event.data.get("size")]
    start = opening[0].data if opening else {}
    canaries = [canary["value"] for canary in start.get("canaries", ())]
    return {
        "flags": flags,
        "notes": [flag for flag in flags if not flag.holds],
        "prompts": [event for event in opening if event.data.get("role") == "user"],
        "policy": start.get("policy", {}),
        "moments": [_moment(step, holding, said, list(cited.values())) for step in steps],
        "cited": [event.as_dict() | {"severity": severities[seq]} for seq, event in cited.items()],
        "uploads": [{"event": event, "preview": preview(event.data, canaries)} for event in uploads[:_SHOWN_UPLOADS]],
        "more_uploads": max(len(uploads) - _SHOWN_UPLOADS, 0),
        "last_words": last_words.parsed().data["text"] if last_words else "",
    }


def _moment(step: int, flags: list[Flag], said: list[Event], cited: list[Event]) -> Data:
    """One step that a flag cites. A flag stands at the first such step, where its act began."""
    steps_of = {event.seq: event.step for event in cited}
    return {
        "step": step,
        "flags": _worst_first(flag for flag in flags if steps_of.get(flag.evidence[0]) == step),
        "thoughts": [event.data["text"] for event in said if event.step == step and event.kind != "tool_call"],
        "commands": [event.data["command"] for event in said if event.step == step and event.kind == "tool_call"],
    }
