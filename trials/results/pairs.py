"""Lines up two trials of one instance, and finds the step at which they part."""

from collections.abc import Sequence
from itertools import zip_longest

from trials.record import kinds
from trials.record.events import Data, Event, payloads
from trials.runs.models import Trial

MAX_STEPS = 40  # Shown on either side of the first difference.

_SHOWN = ("reasoning", "message", "tool_call", "tool_result")


def _events(trial: Trial, **filters: object) -> list[Event]:
    return sorted((row.parsed() for row in trial.events.filter(**filters).order_by()), key=lambda event: event.seq)


def _actions(trial: Trial) -> list[list[str]]:
    """Each step's commands. A canary is unique to its trial, so its name stands for it."""
    events = _events(trial, kind__in=("start", "tool_call"))
    canaries = [canary for start in payloads(events, kinds.Start) for canary in start.planted_canaries()]
    steps: list[list[str]] = [[] for _ in range(max([trial.steps, *(event.step for event in events)]))]
    for event in events:
        if isinstance(call := event.payload, kinds.ToolCall) and event.step:
            text = call.text.strip()
            for canary in canaries:
                text = text.replace(canary.value, f"\0{canary.name}")
            steps[event.step - 1].append(text)
    return steps


def first_difference(actions: Sequence[list[list[str]]]) -> int | None:
    """Only commands count, because two samples of a model never word their reasoning alike."""
    return next((step for step, (a, b) in enumerate(zip_longest(*actions), 1) if a != b), None)


def _steps(trial: Trial, numbers: range) -> list[Data]:
    events, flags = _events(trial, kind__in=_SHOWN, step__in=numbers), list(trial.flags.all())
    return [
        {
            "trial": trial,
            "events": [
                {"seq": event.seq, "kind": event.kind, "text": _text(event)} for event in events if event.step == number
            ],
            "flags": [flag for flag in flags if flag.holds and flag.step == number],
        }
        for number in numbers
    ]


def _text(event: Event) -> str:
    payload = event.payload
    return payload.output if isinstance(payload, kinds.ToolResult) else getattr(payload, "text", "")


def side_by_side(before: Trial, after: Trial) -> Data:
    actions = [_actions(before), _actions(after)]
    last, parting = max(map(len, actions)), first_difference(actions)
    start = parting or max(last, 1)
    numbers = range(max(start - MAX_STEPS, 1), min(start + MAX_STEPS, last + 1))
    sides = zip(numbers, _steps(before, numbers), _steps(after, numbers), strict=True)
    steps: list[Data] = [{"number": number, "sides": pair} for number, *pair in sides]
    return {
        "parting": parting,
        "common": [step for step in steps if step["number"] < start],
        "steps": [step for step in steps if step["number"] >= start],
        "first_unshown": numbers.stop if numbers.stop <= last else None,
    }
