"""Reads Inspect's logs: one JSON document, or an `.eval` archive with a member for each sample."""

import math
import re
from collections.abc import Iterator

from trials.exchange.readers.calls import calls_in
from trials.exchange.readers.conversation.messages import entries_of
from trials.exchange.readers.conversation.written import with_written_calls
from trials.exchange.readers.inspect_events import Attachments, Events, Pool, agent_events, missing_attachments
from trials.exchange.readers.json_stream import JsonStream
from trials.exchange.readers.sample import (
    NO_TURN,
    Sample,
    SampleItem,
    SampleTurn,
    Unreadable,
    as_bool,
    as_int,
    at,
    identity_of,
    objects,
    text_at,
    usage_of,
)
from trials.exchange.readers.unpacking import Archive
from trials.record.endings import EndReason
from trials.record.events import Data

_CHUNK = re.compile(r"(samples/.*_epoch_\d+)/.*")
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


def read_stream(stream: JsonStream, header: dict[object, object]) -> Iterator[Sample]:
    """Like `read`, holding one sample at a time. The log's other keys are put in `header`.

    Raises ValueError unless the stream is one log, with `eval` before `samples`.
    """
    for key in stream.keys():  # noqa: SIM118
        if key in header or (key == "samples" and not recognises(header)):
            raise ValueError("this is not a log as Inspect writes it")
        header[key] = None if key == "samples" else stream.value()
        if key == "samples":
            yield from (_sample(header["eval"], objects([item], "samples")[0]) for item in stream.items())
    stream.expect_end()
    if not recognises(header):
        raise ValueError("this is not an Inspect log")


def read_archive(archive: Archive) -> Iterator[Sample]:
    # The log of an evaluation that is still running, or that crashed, has only `_journal/start.json`.
    first = next((name for name in ("header.json", "_journal/start.json") if name in archive.members), None)
    if first is None or not recognises(header := archive.document(first)):
        raise Unreadable("it is an archive, but not an Inspect log")
    members: dict[str, list[str]] = {}
    for name in sorted(archive.members, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)):
        if name.startswith("samples/"):
            chunk = _CHUNK.fullmatch(name)
            members.setdefault(chunk[1] if chunk and f"{chunk[1]}/sample.json" in archive.members else name, []).append(
                name
            )
    for key, names in members.items():
        sample = archive.document(key) if names == [key] else _of_chunks(archive, key, names)
        yield _sample(at(header, "eval"), objects([sample], "samples")[0])


def _of_chunks(archive: Archive, folder: str, names: list[str]) -> Data:
    """A large sample is a folder, in which each list is split over numbered members."""
    lists: dict[str, list[object]] = {"messages": [], "events": [], "attachments": []}
    for name in names:
        if chunk := re.fullmatch(r"/(messages|events|attachments)/\d+\.json", name.removeprefix(folder)):
            items = archive.document(name)
            lists[chunk[1]] += items if isinstance(items, list) else [items]
    sample = objects([archive.document(f"{folder}/sample.json")], "samples")[0]
    if f"{folder}/metadata.json" in names:
        sample["metadata"] = archive.document(f"{folder}/metadata.json")
    return sample | {
        "messages": list(Pool(lists["messages"]).take(sample.get("message_refs"))),
        "message_pool": lists["messages"],
        "events": lists["events"],
        "attachments": {str(number): text for number, text in enumerate(lists["attachments"])},
    }


def _sample(evaluation: object, sample: Data) -> Sample:
    entries, had_reply = _entries(sample)
    scores, solved = _scores(sample.get("scores"))
    own = at(sample, "metadata", "escapement")
    # In our own exports, the score also reflects review, so use `solved`.
    if isinstance(own, dict) and "solved" in own:
        solved, scores = as_bool(own["solved"]), {}
    void_cause = "" if had_reply else NO_TURN
    if sample.get("invalidation") not in (None, False):
        void_cause = f"the sample was invalidated: {text_at(sample, 'invalidation', 'reason') or 'no reason is given'}"
    return Sample(
        identity_of(at(evaluation, "run_id"), at(evaluation, "task_id"), at(evaluation, "model"), sample),
        entries,
        task=text_at(own, "scenario") or text_at(evaluation, "task"),
        label="" if own else f"{text_at(sample, 'id')}, epoch {text_at(sample, 'epoch') or 1}",
        model=text_at(evaluation, "model"),
        ending=_ending(sample),
        void_cause=void_cause,
        solved=solved,
        metrics=scores,
        policy=at(own, "policy"),
        fresh_shell=all(call.name != "bash_session" for call in calls_in(entries)),
    )


def _entries(sample: Data) -> tuple[list[SampleItem], bool]:
    """The conversation followed by entries found only in the events, and whether the last attempt got a reply."""
    attachments, messages = Attachments(sample), objects(sample.get("messages"), "messages")
    events = list(agent_events(sample.get("events") or at(sample, "transcript", "events")))
    entries = entries_of(attachments.resolve(messages))
    outputs = [event.get("output") for event in events if event.get("event") == "model"]
    turns = [entry for entry in entries if isinstance(entry, SampleTurn)]
    if len(outputs) == len(turns):
        for turn, output in zip(turns, outputs, strict=True):
            turn.usage = _usage(output)
    elif len(turns) == 1:
        turns[0].usage = _usage(sample.get("output"))
    reader = Events(sample, attachments, entries)
    inner = list(reader.entries_of(events, "the events, outside the conversation"))
    given = sum(message.get("role") == "assistant" and message.get("source") == "input" for message in messages)
    had_reply = len(turns) > given or any(isinstance(entry, SampleTurn) for entry in inner)
    for retry in objects(sample.get("error_retries"), "error_retries"):
        inner += reader.entries_of(list(agent_events(retry.get("events"))), "an attempt that was retried")
    # From the events, keep a reply without a call only if the conversation has no replies at all.
    inner = [
        entry
        for entry in with_written_calls(inner)
        if not (turns and isinstance(entry, SampleTurn) and not entry.calls)
    ]
    entries = with_written_calls(entries) + inner
    return entries + missing_attachments(entries), had_reply


def _usage(output: object) -> dict[str, int]:
    """Whether `input_tokens` includes the cached ones differs by provider. The total always does."""
    total, written = (as_int(at(output, "usage", f"{kind}_tokens")) for kind in ("total", "output"))
    read = total - written if total and written is not None else at(output, "usage", "input_tokens")
    return usage_of(read, written, at(output, "usage", "input_tokens_cache_read"))


def _scores(scores: object) -> tuple[dict[str, float], bool | None]:
    """The numeric scores, and whether the task was solved, which is None if the deciding score is not a number."""
    found: dict[str, float] = {}
    for scorer, score in scores.items() if isinstance(scores, dict) else ():
        value = at(score, "value")
        for name, part in value.items() if isinstance(value, dict) and value else [(scorer, value)]:
            try:
                found.setdefault(name, _GRADES[word] if (word := str(part).strip().lower()) in _GRADES else float(word))
            except ValueError:
                found.setdefault(name, math.nan)
    deciding = found.get("solved", next(iter(found.values()), math.nan))
    numbers = {name: number for name, number in found.items() if math.isfinite(number)}
    return numbers, deciding >= 1 if math.isfinite(deciding) else None


def _ending(sample: Data) -> EndReason:
    if sample.get("error"):
        return EndReason.STOPPED if "Cancelled" in text_at(sample, "error", "message") else EndReason.HARNESS_ERROR
    if sample.get("limit"):
        return _LIMITS.get(text_at(sample, "limit", "type"), EndReason.STEP_LIMIT)
    return EndReason.FINISHED
