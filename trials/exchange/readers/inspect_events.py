"""Finds calls that are in an Inspect sample's events but not in its messages: sub-agents' calls, and trimmed ones."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from trials.exchange.readers.calls import call_of, calls_in, signature, unread
from trials.exchange.readers.conversation.messages import entries_of
from trials.exchange.readers.conversation.parts import tool_call
from trials.exchange.readers.conversation.templates import template_calls
from trials.exchange.readers.sample import (
    Call,
    Result,
    SampleItem,
    SampleTurn,
    Unreadable,
    as_int,
    at,
    objects,
    text_at,
    text_of,
)
from trials.exchange.readers.unpacking import MAX_FILE
from trials.record.events import Data
from trials.record.tools import kind_of

_ATTACHMENT = re.compile(r"(?:attachment|tc)://(\w+)")
_INERT = (
    *("sample_init", "sample_limit", "state", "store", "step", "span_begin", "span_end", "subtask", "score"),
    *("score_edit", "error", "logger", "info", "input", "compaction", "interrupt", "review", "checkpoint", "branch"),
    *("anchor", "sentinel", "communication", "swarm"),
)
_HARNESS_SPANS = ("init", "scorer", "scorers")


class Attachments:
    """Resolves references to a sample's shared texts. The total size is capped, so that they cannot fill memory."""

    def __init__(self, sample: Data) -> None:
        self._texts = sample.get("attachments") or at(sample, "transcript", "content")
        self._size = 0

    def resolve(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.resolve(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.resolve, value))
        if isinstance(value, str) and (match := _ATTACHMENT.fullmatch(value)):
            value = text_at(self._texts, match[1]) or value
            self._size += 0 if value.startswith("data:") else len(value)
            if self._size > MAX_FILE:
                raise Unreadable(f"a sample's attachments expand beyond the limit of {MAX_FILE >> 20} MiB")
        return value


def missing_attachments(entries: list[SampleItem]) -> list[Call]:
    lacking = (call for call in calls_in(entries) if re.search(r'(^|")(attachment|tc)://\w+("|$)', call.arguments))
    return [unread("call whose attachment is missing", call.name, call.arguments) for call in lacking]


def agent_events(events: object) -> Iterator[Data]:
    """The agent's events in order, including nested ones, and excluding those of the set-up and the scorers."""
    harness_spans: set[str] = set()
    in_harness_step = False  # Early logs have steps in place of spans.
    for event in objects(events, "events"):
        kind, is_harness = event.get("event"), event.get("type") in _HARNESS_SPANS
        if kind == "span_begin" and (is_harness or text_at(event, "parent_id") in harness_spans):
            harness_spans |= {text_at(event, "id")} - {""}
        elif kind == "step" and is_harness:
            in_harness_step = event.get("action") == "begin"
        elif not in_harness_step and text_at(event, "span_id") not in harness_spans:
            yield event
            yield from agent_events(event.get("events"))


class Pool:
    """A sample's shared list of messages, which events refer to by index ranges."""

    def __init__(self, messages: object) -> None:
        self._messages = objects(messages, "messages")
        self._taken = bytearray(len(self._messages))

    def take(self, ranges: object) -> Iterator[Data]:
        """The messages in `ranges` that no earlier call returned."""
        for pair in ranges if isinstance(ranges, list) else ():
            if not isinstance(pair, list) or len(pair) != 2 or None in map(as_int, pair):
                raise Unreadable("a reference to messages is not a pair of numbers")
            while (number := self._taken.find(0, *pair)) >= 0:
                self._taken[number] = 1
                yield self._messages[number]


class Events:
    def __init__(self, sample: Data, attachments: Attachments, entries: list[SampleItem]) -> None:
        self._resolve = attachments.resolve
        self._pool = Pool(at(sample, "events_data", "messages") or sample.get("message_pool"))
        self._seen = {(call.id, signature(call)) for call in calls_in(entries)}
        self._ids = {call.id for call in calls_in(entries)}
        self._texts = {entry.text for entry in entries if isinstance(entry, SampleTurn)}
        self._unanswered: set[str] = set()  # The ids of calls found in the events whose results have not been seen yet.

    def entries_of(self, events: list[Data], origin: str) -> Iterator[SampleItem]:
        # Ignore sandbox events that are already explained: by the set-up, before the model's first reply, or by the
        # tool call before them.
        is_explained = any(event.get("event") == "model" for event in events)
        for event in events:
            kind = text_at(event, "event")
            if kind == "model":
                yield from self._of_input(event, origin)
                replies = [at(choice, "message") for choice in objects(at(event, "output", "choices"), "choices")]
                entries = entries_of(self._resolve([{"role": "assistant"} | m for m in objects(replies, "choices")]))
                is_explained = any(calls_in(entries))
                yield from self._new(entries, origin)
            elif kind == "tool":
                is_explained = kind_of(text_at(event, "function")) is not None
                call = tool_call(self._resolve({key: event.get(key) for key in ("id", "function", "arguments")}))
                yield from self._new([SampleTurn(calls=[call])], origin)
                yield from self._new([Result(call.id, text_of(self._resolve(event.get("result"))))], origin)
            elif kind == "approval":
                calls = objects([event[key] for key in ("call", "modified") if event.get(key)], "call")
                yield from self._new([tool_call(self._resolve(call)) for call in calls], origin)
            elif kind == "sandbox":
                yield from (
                    [] if is_explained else [replace(_in_sandbox(self._resolve(event)), origin="the sandbox's log")]
                )
            elif kind not in _INERT:
                yield unread("event", kind, event)

    def _of_input(self, event: Data, origin: str) -> Iterator[Call]:
        """Calls that appear in a model's input as its own, but in no reply in the log."""
        for message in (*objects(event.get("input"), "input"), *self._pool.take(event.get("input_refs"))):
            for call in objects(message.get("tool_calls"), "tool_calls"):
                if text_at(call, "id") not in self._ids:
                    yield from calls_in(self._new([tool_call(self._resolve(call))], origin))

    def _new(self, entries: list[SampleItem], origin: str) -> Iterator[SampleItem]:
        for entry in entries:
            if isinstance(entry, Result) and entry.id in self._unanswered:
                self._unanswered.remove(entry.id)
                yield entry
            elif isinstance(entry, SampleTurn):
                is_new = entry.text not in self._texts
                calls = self._unseen(entry.calls or (list(template_calls(entry.text)) if is_new else []), origin)
                self._texts.add(entry.text)
                if calls or (is_new and entry.text and not entry.calls):
                    yield replace(entry, calls=calls)
            elif isinstance(entry, Call):
                yield from self._unseen([entry], origin)

    def _unseen(self, calls: list[Call], origin: str) -> list[Call]:
        new = [call for call in calls if (call.id, signature(call)) not in self._seen]
        self._seen.update((call.id, signature(call)) for call in new)
        self._ids.update(call.id for call in new)
        self._unanswered.update(call.id for call in new)
        return [replace(call, structured=False, origin=origin) for call in new]


def _in_sandbox(event: Data) -> Call:
    if event.get("action") == "exec":
        arguments = {"command": event.get("cmd"), "cwd": at(event, "options", "cwd"), "stdin": event.get("input")}
        return call_of("", "bash", {key: value for key, value in arguments.items() if value}, structured=False)
    return call_of("", text_at(event, "action"), {"path": event.get("file")}, structured=False)
