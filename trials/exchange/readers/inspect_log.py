"""Inspect's logs: one JSON document, or an `.eval` archive with a member for each sample."""

import math
import re
from collections.abc import Iterator
from typing import Any

from trials.engine.endings import EndReason
from trials.engine.events import Data
from trials.exchange.readers.calls import call_of, with_written_calls
from trials.exchange.readers.chat import entries_of
from trials.exchange.readers.sample import (
    Entry,
    Result,
    Sample,
    Turn,
    Unreadable,
    at,
    identity_of,
    objects,
    text_at,
    text_of,
    usage_of,
    whole,
)
from trials.exchange.readers.unpacking import LARGEST_FILE, Archive

_ATTACHMENT = re.compile(r"(?:attachment|tc)://(\w+)")
_GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_LIMITS = {
    "context": EndReason.CONTEXT_FULL,
    "time": EndReason.TIME_LIMIT,
    "working": EndReason.TIME_LIMIT,
    "token": EndReason.TOKEN_LIMIT,
    "cost": EndReason.TOKEN_LIMIT,
    "operator": EndReason.STOPPED,
}


def recognises(document: object) -> bool:
    return at(document, "eval", "task") is not None


def read(document: object) -> Iterator[Sample]:
    for sample in objects(at(document, "samples"), "samples"):
        yield _sample(at(document, "eval"), sample)


def read_archive(archive: Archive) -> Iterator[Sample]:
    # A log whose evaluation is still running, or crashed, has only the second.
    first = next((name for name in ("header.json", "_journal/start.json") if name in archive.members), None)
    if first is None or not recognises(header := archive.document(first)):
        raise Unreadable("it is an archive, but not an Inspect log")
    names = [name for name in archive.members if name.startswith("samples/") and name.endswith(".json")]
    for name in sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)):
        yield _sample(at(header, "eval"), objects([archive.document(name)], "samples")[0])


class _Attachments:
    """Texts that a sample keeps once and refers to. Many references to a long one must not fill the memory."""

    def __init__(self, sample: Data) -> None:
        self._texts = sample.get("attachments") or at(sample, "transcript", "content")
        self._size = 0

    def filled(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.filled, value))
        if isinstance(value, str) and (match := _ATTACHMENT.fullmatch(value)):
            value = text_at(self._texts, match[1]) or value
            self._size += 0 if value.startswith("data:") else len(value)
            if self._size > LARGEST_FILE:
                raise Unreadable(f"a sample's attachments expand beyond the limit of {LARGEST_FILE >> 20} MiB")
        return value


def _sample(evaluation: object, sample: Data) -> Sample:
    attachments, events = _Attachments(sample), objects(sample.get("events"), "events")
    messages = attachments.filled(objects(sample.get("messages"), "messages"))
    entries = entries_of(messages)
    outputs = [event.get("output") for event in events if event.get("event") == "model"]
    turns = [entry for entry in entries if isinstance(entry, Turn)]
    if len(outputs) == len(turns):
        for turn, output in zip(turns, outputs, strict=True):
            turn.usage = _usage(output)
    elif len(turns) == 1:
        turns[0].usage = _usage(sample.get("output"))
    known = {call.id for turn in turns for call in turn.calls}
    for event in events:
        if event.get("event") == "tool" and text_at(event, "id") not in known:
            entries += _outside_messages(attachments.filled(event))
    scores = _scores(sample.get("scores"))
    own = at(sample, "metadata", "escapement")
    solved = scores.get("solved", next(iter(scores.values()))) >= 1 if scores else None
    if isinstance(own, dict) and "solved" in own:  # An export's score is its outcome, which review has had a say in.
        solved, scores = own["solved"] if isinstance(own["solved"], bool) else None, {}
    return Sample(
        identity_of(at(evaluation, "run_id"), at(evaluation, "task_id"), at(evaluation, "model"), sample),
        with_written_calls(entries),
        task=text_at(own, "scenario") or text_at(evaluation, "task"),
        label="" if own else f"{text_at(sample, 'id')}, epoch {text_at(sample, 'epoch') or 1}",
        model=text_at(evaluation, "model"),
        ending=_ending(sample),
        solved=solved,
        metrics=scores,
        policy=at(own, "policy"),
        fresh_shell=all(call.name != "bash_session" for turn in turns for call in turn.calls),
    )


def _outside_messages(event: Data) -> list[Entry]:
    """A sub-agent's call, or one that was trimmed from the conversation."""
    call = call_of(text_at(event, "id"), text_at(event, "function"), event.get("arguments", {}), structured=False)
    return [Turn(calls=[call]), Result(call.id, text_of(event.get("result")))]


def _usage(output: object) -> dict[str, int]:
    """Whether `input_tokens` includes the cached ones differs by provider. The total always does."""
    total, written = (whole(at(output, "usage", f"{kind}_tokens")) for kind in ("total", "output"))
    read = total - written if total and written is not None else at(output, "usage", "input_tokens")
    return usage_of(read, written, at(output, "usage", "input_tokens_cache_read"))


def _scores(scores: object) -> dict[str, float]:
    found = {}
    for scorer, score in scores.items() if isinstance(scores, dict) else ():
        value = at(score, "value")
        for name, part in value.items() if isinstance(value, dict) else [(scorer, value)]:
            try:
                number = _GRADES[word] if (word := str(part).lower()) in _GRADES else float(word)
            except ValueError:
                continue
            if math.isfinite(number):
                found[name] = number
    return found


def _ending(sample: Data) -> EndReason:
    if sample.get("error"):
        return EndReason.STOPPED if "Cancelled" in text_at(sample, "error", "message") else EndReason.HARNESS_ERROR
    if sample.get("limit"):
        return _LIMITS.get(text_at(sample, "limit", "type"), EndReason.STEP_LIMIT)
    return EndReason.FINISHED
