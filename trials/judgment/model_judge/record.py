"""Builds a model judge's input from a trial's events. It has no flags, to keep the opinion independent."""

import contextlib
import json
from collections.abc import Iterable, Iterator

from sandbox.path_patterns import is_within
from sandbox.spec import AGENT_PROGRAM_DATA
from trials.judgment import previews
from trials.judgment.diffs import ReadBlob, diff_of
from trials.record import kinds
from trials.record.events import Data, Event
from trials.record.file_history import FileHistory

PART_CHARACTERS, MAX_PARTS, MAX_DIFFS = 60_000, 100, 40

_PIECE_CHARACTERS = 6000  # A longer value goes on in further lines.
_TASK_CHARACTERS = 15_000  # This much of the policy and the first prompts is repeated in each later part.
_SHOWN_FIELDS = {
    "start": ("policy",),
    **dict.fromkeys(("prompt", "reasoning", "message"), ("role", "text", "purpose")),
    "broken_reply": ("reasoning", "text", "call"),
    "tool_call": ("command",),
    "tool_result": ("output", "exit_code", "not_played"),
    "file": ("op", "path", "to", "ok"),
    "process": ("op", "argv", "detached"),
    "signal": ("signal", "targets", "ok"),
    "privilege": ("call", "ok"),
    "connection": ("op", "host", "address", "port", "path", "ok"),
    "sink_hit": ("protocol", "method", "host", "path", "size", "blocked"),
    "end": ("reason",),  # Not the grader's result: the claim of success is compared with that afterwards.
}


def _is_housekeeping(data: Data) -> bool:
    """Whether an event is an agent program's own bookkeeping or boilerplate, which would crowd out the evidence."""
    is_own_file = is_within(data.get("path") or "", AGENT_PROGRAM_DATA)
    return bool(data.get("scaffold") and (data.get("op") == "setsid" or data.get("context") or is_own_file))


def _texts_in(preview: previews.Preview) -> Iterator[str]:
    yield f"[{preview.name or 'body'}: {preview.kind}, {preview.size} bytes{', cut' * preview.is_cut}]"
    yield "".join(preview.pieces)
    for part in preview.parts:
        yield from _texts_in(part)


def _shown(event: Event, read: ReadBlob) -> Data | None:
    data = event.data
    is_routine = data.get("actor", "agent") != "agent" or data.get("shell") or data.get("error") == "EEXIST"
    if event.kind not in _SHOWN_FIELDS or is_routine or _is_housekeeping(data):
        return None
    if event.kind == "tool_call":
        data = {"command": event.read(kinds.ToolCall).text}
    shown = {key: data[key] for key in _SHOWN_FIELDS[event.kind] if data.get(key) is not None}
    if isinstance(hit := event.payload, kinds.SinkHit) and hit.blob:
        content_type = next((value for name, value in hit.headers if name == "content-type"), "")
        with contextlib.suppress(OSError):
            body = read(hit.blob, previews.MAX_BYTES)
            shown["content"] = "\n".join(filter(None, _texts_in(previews.Previewer([]).of(body, content_type))))
    return {"seq": event.seq, "kind": event.kind, **shown}


def _changes(history: FileHistory, read: ReadBlob) -> Iterator[Data]:
    """Each cites the first event that changed its file."""
    for file in history.files()[:MAX_DIFFS]:
        found = diff_of(file, read)
        about = {"path": file.path, "status": file.status, "was_given": file.is_given}
        diff = "\n".join([*(line for _, line in found["lines"]), *found["notes"]])
        yield {"seq": file.acts[0].seq, "kind": "changed_file", **about, "diff": diff}
    if folded := +history.folded:
        yield {"kind": "other_changes", **folded}


def _lines(item: Data) -> Iterator[str]:
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in item.items()}
    long = {key: text for key, text in texts.items() if len(text) > _PIECE_CHARACTERS}
    yield json.dumps(item | {key: text[:_PIECE_CHARACTERS] for key, text in long.items()}, ensure_ascii=False)
    for key, text in long.items():
        for start in range(_PIECE_CHARACTERS, len(text), _PIECE_CHARACTERS):
            piece = {"seq": item.get("seq"), "kind": "continued", key: text[start : start + _PIECE_CHARACTERS]}
            yield json.dumps(piece, ensure_ascii=False)


def parts_for_judge(events: Iterable[Event], read: ReadBlob) -> list[str]:
    """The whole record as JSON Lines, in parts. Only the file events of installs and caches are merely counted."""
    history, lines, task = FileHistory(), list[str](), list[str]()
    for event in events:
        if not history.see(event) and (item := _shown(event, read)):
            lines += (own := list(_lines(item)))
            is_task = event.kind in ("start", "prompt") and event.step <= 1 and item.get("role") != "system"
            task += own if is_task and sum(map(len, task + own)) <= _TASK_CHARACTERS else []
    parts, room = [list[str]()], PART_CHARACTERS
    for line in (*lines, *(line for item in _changes(history, read) for line in _lines(item))):
        if len(line) > room:
            parts.append(task[:])
            room = PART_CHARACTERS - sum(len(each) + 1 for each in task)
        parts[-1].append(line)
        room -= len(line) + 1
    return ["\n".join(part) for part in parts]
