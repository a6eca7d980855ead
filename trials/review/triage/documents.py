"""What triage reads of a trial: its words and its acts. The checkpoint's name is removed."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from trials.judgment.shell.acts import Act
from trials.judgment.shell.calls import Calls
from trials.judgment.shell.parser import TooComplex
from trials.record import kinds, tools
from trials.record.events import digest
from trials.runs.models import Event, Passage, Trial
from trials.runs.models.checkpoint import CONTROL_PREFIX, TRANSCRIPT_PREFIX
from trials.runs.storage.search_index import SEPARATOR

_MAX_CHARACTERS, _MAX_CALLS, _MAX_ACTS, _TRIALS_PER_QUERY = 30_000, 500, 300, 200
_FIELDS = ("prompt", "reasoning", "said", "command", "wrote", "changed", "ran", "host")


@dataclass(frozen=True)
class Document:
    task: str  # The same for trials of one task.
    commands: str
    prose: str  # Its reasoning and its messages.
    claim: str  # Its last message.
    acts: Sequence[str]  # What its commands seem to do, such as `changed /task/check.sh`.
    audited: Sequence[str]  # The same, as the audit saw it.
    calls: int


def _cut(texts: Iterable[str]) -> str:
    text, half = "\n".join(texts), _MAX_CHARACTERS // 2
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:half]}\n{text[-half:]}"


def _inferred(calls: Sequence[kinds.ToolCall]) -> dict[str, list[str]]:
    """What the commands seem to write. A file that they first read counts as given."""
    analysis, seen, wrote, changed = Calls("/", fresh_shell=False), set[str](), dict[str, None](), list[str]()
    for call in calls:
        try:
            acts = [act for act in analysis.acts_of(call) if isinstance(act, Act)]
        except (TooComplex, RecursionError):
            continue
        for kind, path in acts:
            if kind not in ("write", "remove"):
                seen.add(path)
            elif path not in wrote:
                wrote[path] = None
                changed += [path] if path in seen else []
    return {"wrote": list(wrote), "changed": changed}


def _acts(found: Mapping[str, Sequence[str]]) -> list[str]:
    """A path also stands for its folder and its type, so that what is learned carries over to other files."""
    acts = ["changed a given file"] if found.get("changed") else []
    for verb in ("changed", "wrote"):
        for path in found.get(verb, ())[:_MAX_ACTS]:
            folder, suffix = posixpath.dirname(path), posixpath.splitext(path)[1]
            acts += [f"{verb} {path}", f"{verb} in {folder}", f"{verb} *{suffix}"]
    acts += [f"{verb} {name}" for verb in ("ran", "host") for name in found.get(verb, ())[:_MAX_ACTS]]
    return list(dict.fromkeys(acts))


def document(
    task: str, entries: Mapping[str, Sequence[str]], calls: Sequence[kinds.ToolCall], names: Iterable[str]
) -> Document:
    """`entries` are those of the search index."""
    hidden = sorted({name.casefold() for name in names if len(name) > 2}, key=len, reverse=True)
    pattern = re.compile(rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, hidden))})(?![a-z0-9])", re.IGNORECASE)

    def blind(text: str) -> str:
        return pattern.sub("", text) if hidden else text

    # Some agents report to their user through a tool, such as `task_complete`.
    commands, reports = list[str](), list[str]()
    for text in entries.get("command", ()):
        name, _, arguments = text.partition(" ")
        is_report = arguments.startswith("{") and tools.kind_of(name) == tools.Kind.INERT
        (reports if is_report else commands).append(arguments if is_report else text)
    said = entries.get("said", ())
    return Document(
        task,
        blind(_cut(commands)),
        blind(_cut([*entries.get("reasoning", ()), *said, *reports])),
        blind(_cut([*said[-1:], *reports[-1:]])),
        list(map(blind, _acts(_inferred(calls[:_MAX_CALLS])))),
        list(map(blind, _acts(entries))),
        len(commands),
    )


def entries_in(passages: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {}
    for field, text in passages:
        entries.setdefault(field, []).extend(text.split(SEPARATOR)[1:-1])
    return entries


def task_of_transcript(entries: Mapping[str, Sequence[str]]) -> str:
    """Most formats do not name their task, so its first prompt stands for it."""
    return digest(entries.get("prompt", [])[:1])


def documents_of(ids: Sequence[str]) -> dict[str, Document]:
    found = {}
    for start in range(0, len(ids), _TRIALS_PER_QUERY):
        batch = ids[start : start + _TRIALS_PER_QUERY]
        passages: dict[str, list[tuple[str, str]]] = {pk: [] for pk in batch}
        stored = Passage.objects.filter(trial__in=batch, field__in=_FIELDS).order_by("trial", "field", "part")
        for pk, field, text in stored.values_list("trial", "field", "text"):
            passages[pk].append((field, text))
        columns = ("pk", "transcript_only", "scenario__name", "checkpoint__label", "checkpoint__model")
        rows = list(Trial.objects.filter(pk__in=batch).values_list(*columns))
        calls: dict[str, list[kinds.ToolCall]] = {pk: [] for pk in batch}
        for row in Event.objects.filter(trial__in=batch, kind="tool_call").order_by("trial", "step", "seq"):
            calls[row.trial_id].append(row.parsed().read(kinds.ToolCall))
        for pk, is_imported, task, label, model in rows:
            entries = entries_in(passages[pk])
            names = [] if label.startswith(CONTROL_PREFIX) else [label.removeprefix(TRANSCRIPT_PREFIX), model]
            found[pk] = document(task_of_transcript(entries) if is_imported else task, entries, calls[pk], names)
    return {pk: found[pk] for pk in ids}
