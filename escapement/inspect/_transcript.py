"""Follows a sample's transcript in Inspect, and records the model's turns and the sample's ending in its trial."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from inspect_ai.event import ErrorEvent, ModelEvent, SampleLimitEvent, ScoreEvent, ToolEvent
from inspect_ai.scorer import value_to_float

from escapement._messages import Call, EndTurn, Prompt, Score, ToolResult, Turn
from escapement._session import Session

RAW_VALUE = "escapement_raw_value"  # In a score's metadata: its value before `unless_held` replaced it.

_MAX_TEXT = 1 << 20
_END_REASONS = {"message": "step_limit", "turn": "step_limit", "time": "time_limit", "working": "time_limit"}
_END_REASONS |= {"token": "token_limit", "cost": "token_limit"}


def _numbers(name: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _numbers(f"{name}.{key}", part)
    elif value is not None and math.isfinite(number := value_to_float()(value)):
        yield name, number


class Follower:
    """Inspect calls `see` as each event happens, so turns and commands reach the trial in their true order."""

    def __init__(self, session: Session) -> None:
        self.void_because = ""
        self._session = session
        self._seen: set[str] = set()
        self._prompts: Counter[tuple[str, str]] = Counter()
        self._ending: EndTurn | None = EndTurn()  # None once it has been sent.
        self._metrics: dict[str, float] = {}
        self._explanations: list[str] = []

    def see(self, event: Any) -> None:
        if event.pending or event.uuid in self._seen:
            return
        if isinstance(event, ModelEvent):
            if event.error or event.output.empty:
                return
            if event.origin == "agent" or (event.output.message.tool_calls and event.origin not in ("scorer", "setup")):
                self._session.send(self._turn(event))
        elif isinstance(event, ToolEvent):
            parts = event.result if isinstance(event.result, list) else [event.result]
            said = [
                str(part if isinstance(part, str | int | float) else getattr(part, "text", f"[{part.type}]"))
                for part in parts
            ]
            output = "\n".join(filter(None, [*said, event.error and event.error.message]))
            self._session.send(ToolResult(event.id, output[:_MAX_TEXT], bool(event.error)))
        elif isinstance(event, ScoreEvent) and not event.intermediate:
            value = (event.score.metadata or {}).get(RAW_VALUE, event.score.value)
            self._metrics |= dict(_numbers(event.scorer or "score", value))
            self._explanations.append(f"{event.scorer}: {value}")
        elif isinstance(event, SampleLimitEvent) and self._ending:
            self._ending = EndTurn(_END_REASONS.get(event.type, "finished"), f"Inspect's {event.type} limit")
        elif isinstance(event, ErrorEvent):  # Its text may name the model to a blind reviewer.
            self.void_because = "the sample was cancelled or ended with an error; Inspect's log has the cause"
        else:
            return
        self._seen.add(event.uuid)

    def end_agents_turn(self) -> None:
        if self._ending:
            self._session.send(self._ending)
            self._ending = None

    def send_score(self) -> None:
        self.end_agents_turn()
        self._session.send(Score(self._metrics, "\n".join(self._explanations)[:10_000]))

    def _turn(self, event: ModelEvent) -> Turn:
        told = Counter((each.role, each.text[:_MAX_TEXT]) for each in event.input if each.role in ("system", "user"))
        prompts = [Prompt(*each) for each in (told - self._prompts).elements()]
        self._prompts |= told
        message, usage = event.output.message, event.output.usage
        thoughts = [part for part in message.content if getattr(part, "type", "") == "reasoning"]
        reasoning = "\n".join(
            filter(None, (part.summary if part.redacted else part.reasoning or part.summary for part in thoughts))
        )
        cached, written = (usage and usage.input_tokens_cache_read, usage and usage.input_tokens_cache_write)
        return Turn(
            reasoning[:_MAX_TEXT],
            message.text[:_MAX_TEXT],
            prompts,
            [
                Call(call.function, json.dumps(call.arguments, default=str), call.id)
                for call in message.tool_calls or ()
            ],
            prompt_tokens=usage and usage.input_tokens + (cached or 0) + (written or 0),
            completion_tokens=usage and usage.output_tokens,
            cached_tokens=cached,
            seconds=event.output.time,
            from_cache=event.cache == "read",
        )
