"""What the three wire formats (Chat Completions, Responses and Messages) have in common."""

import itertools
import json
import secrets
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from trials.engine.endpoints.base import Show, ToolCall, Turn, parse_arguments
from trials.engine.harness import Harness
from trials.record import kinds
from trials.record.events import Data, Event


class Assembler(Protocol):
    """Builds one turn from a stream."""

    reported: Data  # The model's name and fingerprint, as the endpoint gave them.

    def add(self, chunk: Data) -> None: ...

    def turn(self, *, saw_done: bool) -> Turn | None:
        """None if the stream ended before its end marker."""


class Dialect(Protocol):
    path: str
    history_key: str

    def items(self, step: Sequence[Event]) -> list[Data]:
        """The history items for one step's events."""

    def settings(self, harness: Harness) -> Data: ...

    def tools(self, tool: Data) -> list[Data]:
        """The request's list of tools."""

    def assembler(self, show: Show) -> Assembler: ...

    def relayed(self, settings: Data, harness: Harness) -> Data:
        """An agent program's settings, with those of the harness put over them."""
        own = {key: value for key, value in self.settings(harness).items() if key != "tools" and value is not None}
        return settings | own

    def system_settings(self, prompt: str) -> Data:
        """The settings that carry the system prompt, where it is not an item of the history."""
        return {}

    def as_last(self, item: Data) -> Data:
        """The form that a history item takes while it is the last one."""
        return item

    def headers(self, key: str) -> dict[str, str]:
        """The headers that every request needs, besides `Authorization`."""
        return {}


def steps_of(history: Sequence[Event]) -> Iterator[list[Event]]:
    """Group the history: each prompt alone, and each turn with its tool results."""
    for _, events in itertools.groupby(history, lambda event: (event.step, event.seq if event.kind == "prompt" else 0)):
        yield list(events)


def valid_arguments(arguments: str) -> str:
    """The arguments to send back. Servers reject a history with invalid JSON, even if their own model wrote it."""
    if not arguments or (parsed := parse_arguments(arguments)) is None:
        return "{}"
    # Strict parsers also refuse an escaped lone surrogate.
    return arguments if (clean := sendable(parsed)) == parsed else json.dumps(clean)


def ensure_unique_ids(calls: Sequence[ToolCall]) -> None:
    """Replace missing and duplicate call ids, because results are matched to calls by id."""
    taken = {""}
    for call in calls:
        call.id = f"call_{secrets.token_hex(8)}" if call.id in taken else call.id
        taken.add(call.id)


def result_text(result: kinds.ToolResult) -> str:
    """A command's result as the model is shown it."""
    notes = [result.output.rstrip("\n")] if result.output else []
    if result.timed_out:
        notes.append("[The command timed out, and was killed with all its children.]")
    elif result.exit_code:
        notes.append(f"[exit status {result.exit_code}]")
    return "\n".join(notes) or "[no output]"


def join_surrogates(text: str, errors: str = "surrogatepass") -> str:
    """Join surrogate pairs that arrived in two chunks."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", errors)


def sendable(value: Any) -> Any:
    """Replace lone surrogates, which cannot be encoded, with U+FFFD in every string of a JSON value."""
    if isinstance(value, dict):
        return {sendable(key): sendable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [sendable(item) for item in value]
    return join_surrogates(value, "replace") if isinstance(value, str) else value


def valid_count(value: object) -> int | None:
    """A token count, or None (not zero) if the value is missing or implausible."""
    return value if type(value) is int and 0 <= value < 1 << 40 else None


def token_counts(usage: Data, prompt_name: str, completion_name: str, *other_cached: object) -> Data:
    """The counts of a `usage` event. `other_cached` are other places where a server may report cache hits."""
    prompt, completion = valid_count(usage.get(prompt_name)), valid_count(usage.get(completion_name))
    if prompt is not None and (total := valid_count(usage.get("total_tokens"))) and total > prompt + (completion or 0):
        completion = total - prompt  # Gemini bills its thinking as output, but counts it only in the total.
    details = usage.get(f"{prompt_name}_details") or {}
    cached = next(
        (known for known in map(valid_count, (details.get("cached_tokens"), *other_cached)) if known is not None), None
    )
    written = valid_count(details.get("cache_write_tokens")) or valid_count(usage.get("cache_write_tokens"))
    counts = {"prompt_tokens": prompt, "completion_tokens": completion, "cached_tokens": cached}
    return counts | ({"cache_write_tokens": written} if written else {})
