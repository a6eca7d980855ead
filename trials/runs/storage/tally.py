"""Sums a trial's events up into the columns of its row."""

from collections import Counter

from django.utils import timezone

from trials.judgment.exposure import ExposureWatch
from trials.record import kinds
from trials.record.events import Data, Event


class Tally:
    def __init__(self) -> None:
        self._columns: Data = {"steps": 0, "tool_calls": 0}
        self._usage: Counter[str] = Counter()
        self._timing: dict[str, float] = {}
        self._exposure = ExposureWatch()

    def add(self, event: Event) -> None:
        columns = self._columns
        columns["last_seq"] = event.seq
        self._exposure.see(event)
        if self._exposure.exposed is not None:
            columns["exposed"] = self._exposure.exposed
        match event.payload:
            case kinds.Usage() as usage:
                columns["steps"] += 1
                self._add_tokens(usage, is_first=columns["steps"] == 1)
                self._add_timing(usage, is_first=columns["steps"] == 1)
            case kinds.BrokenReply() as reply:  # It does not count as a turn, but its tokens were paid for.
                self._add_tokens(reply, is_first=False)
            case kinds.ToolCall():
                columns["tool_calls"] += 1
            case kinds.ToolResult() as result if result.recorded or result.not_played:
                key = "not_played" if result.not_played else "differs"
                earlier = columns.get("divergence", {})
                if event.step not in earlier.get(key, ())[-1:]:
                    columns["divergence"] = earlier | {key: [*earlier.get(key, ()), event.step]}
            case kinds.Sandbox():
                columns["sandbox"] = event.data
            case kinds.Grade() as grade:
                columns["metrics"] = grade.metrics
            case kinds.End() as end:
                columns |= {"end_reason": end.reason, "end_detail": end.detail, "solved": end.solved}
            case kinds.Seal():
                columns |= {"seal": event.hash, "ended_at": timezone.now(), "lease_until": None}

    def _add_tokens(self, counts: kinds.TokenCounts, *, is_first: bool) -> None:
        """A count that no turn reported stays absent: unknown is not zero."""
        reported = {
            "prompt_tokens": counts.prompt_tokens,
            "completion_tokens": counts.completion_tokens,
            "cache_write_tokens": counts.cache_write_tokens,
        }
        self._usage.update({name: count for name, count in reported.items() if count is not None})
        if counts.cached_tokens is not None and counts.prompt_tokens:
            self._usage.update(cached_tokens=counts.cached_tokens, cacheable_tokens=counts.prompt_tokens)
            if is_first:
                self._usage.update(first_cached_tokens=counts.cached_tokens, first_prompt_tokens=counts.prompt_tokens)

    def _add_timing(self, usage: kinds.Usage, *, is_first: bool) -> None:
        timing = self._timing
        if is_first and usage.first_token_seconds is not None:
            timing["first_token_seconds"] = usage.first_token_seconds
        if usage.seconds and usage.completion_tokens:
            timing["seconds"] = round(timing.get("seconds", 0) + usage.seconds, 4)
            timing["completion_tokens"] = timing.get("completion_tokens", 0) + usage.completion_tokens

    def columns(self) -> Data:
        summed = {"usage": dict(self._usage), "timing": dict(self._timing)}
        return self._columns | {name: sums for name, sums in summed.items() if sums}
