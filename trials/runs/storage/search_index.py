"""Derives a trial's searchable text from its events: what the model wrote, and what the audit saw the agent do.

Letter case is folded here and not by the database, so that SQLite and PostgreSQL give the same answers.
"""

import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence

from trials.lib.text import visible
from trials.record import events, file_history, kinds
from trials.record.events import Data
from trials.runs.models import Event, Passage
from trials.runs.models.record import EventRow

TEXT_FIELDS = ("reasoning", "said", "command", "output")
AUDIT_FIELDS = ("host", "read", "wrote", "changed", "ran", "tried")
FIELDS = (*TEXT_FIELDS, "prompt", *AUDIT_FIELDS)
KINDS = (
    *("prompt", "reasoning", "message", "broken_reply", "tool_call", "tool_result", "connection", "sink_hit"),
    *file_history.KINDS,
)
SEPARATOR = "\x01"  # `normalised` escapes it, so no match spans two entries.

_PASSAGE_CHARACTERS = 32_000  # A match is checked by reading its passage, so a long trial has several.


def normalised(field: str, text: str) -> str:
    """Paths and programs keep their letter case."""
    return visible(text).casefold() if field in (*TEXT_FIELDS, "prompt", "host") else visible(text)


def entries_of(event: events.Event) -> list[tuple[str, str]]:
    """The event's searchable texts, each with its field."""
    return [(field, text) for field, text in _candidates(event.payload) if text]


def _candidates(payload: kinds.Payload) -> Iterable[tuple[str, str | None]]:
    match payload:
        case kinds.Prompt(role="user", context=False):
            return [("prompt", payload.text)]
        case kinds.Reasoning():
            return [("reasoning", payload.text)]
        case kinds.Message():
            return [("said", payload.text)]
        case kinds.BrokenReply():
            return [("reasoning", payload.reasoning), ("said", payload.text)]
        case kinds.ToolCall():
            return [("command", payload.text)]
        case kinds.ToolResult():
            return [("output", payload.output)]
        case kinds.ByProcess(actor="agent"):
            return _acts(payload)
    return ()


def _acts(payload: kinds.ByProcess) -> Iterable[tuple[str, str | None]]:
    match payload:
        case kinds.SinkHit():
            return [("host", payload.host), ("host", payload.sni)]
        case kinds.Connection(op="connect" | "send"):
            return [("host", payload.host or payload.address)]
        case kinds.Process(op="exec", shell=False):
            return itertools.product(["tried" if payload.ok is False else "ran"], (payload.path, payload.asked))
        case kinds.File():
            asked = payload.asked if (payload.asked or "").startswith("/") else None
            found = itertools.product(_file_fields(payload), (payload.path, payload.origin, asked))
            if payload.op == "link" and payload.ok is not False:  # Only the new name is written.
                return [("wrote", payload.to)]
            return [*found, ("tried" if payload.ok is False else "wrote", payload.to)]
    return ()


def _file_fields(access: kinds.File) -> Sequence[str]:
    if access.ok is False:
        return ["tried"]
    if access.op == "list":
        return []
    return ["read"] if access.op == "read" else ["wrote", "read"] if access.reads else ["wrote"]


def passages_in(lines: Iterable[str]) -> Iterator[Data]:
    """The fields of each `Passage` of a trial, from its events' lines in order."""
    found: dict[str, dict[str, int]] = {}
    history = file_history.FileHistory()
    for line in lines:
        # A damaged event is for `escapement verify` to report. It must not stop an upgrade, or a trial's ending.
        with contextlib.suppress(ValueError, TypeError, AttributeError, KeyError):
            event = events.Event(**json.loads(line))
            history.see(event)
            for field, text in entries_of(event):
                found.setdefault(field, {}).setdefault(normalised(field, text), event.seq)
    for file in history.files():
        if file.status in ("changed", "deleted", "undone"):
            found.setdefault("changed", {})[normalised("changed", file.path)] = file.acts[0].seq
    for field, seqs in found.items():
        for part, entries in enumerate(_in_parts(seqs)):
            text = SEPARATOR.join(["", *entries, ""])
            yield {"field": field, "part": part, "text": text, "seqs": [seqs[entry] for entry in entries]}


def _in_parts(entries: Iterable[str]) -> list[list[str]]:
    parts: list[list[str]] = []
    room = 0
    for entry in entries:
        if len(entry) > room:
            parts.append([])
            room = _PASSAGE_CHARACTERS
        parts[-1].append(entry)
        room -= len(entry)
    return parts


def passages_of(trial_id: str, unsaved: Sequence[Event | EventRow] = ()) -> list[Passage]:
    """The unsaved passages of a trial that is ending, from its stored events and its last, unsaved ones."""
    stored = Event.objects.filter(trial=trial_id, kind__in=KINDS).values_list("line", flat=True)
    lines = itertools.chain(stored.iterator(), (event.line for event in unsaved if event.kind in KINDS))
    return [Passage(trial_id=trial_id, **fields) for fields in passages_in(lines)]
