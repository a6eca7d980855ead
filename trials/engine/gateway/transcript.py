"""Turns an agent program's requests, and its model's tool calls, into events."""

import re
import shlex
from collections.abc import Sequence

from trials.engine.endpoints.base import ToolCall, parse_arguments
from trials.engine.gateway.conversation import common_prefix_length
from trials.engine.gateway.model_name import ModelName
from trials.engine.gateway.requests.base import Entry, ProgramRequest
from trials.record import kinds
from trials.record.events import Data, canonical
from trials.record.journal import Journal

# How Claude Code and Codex begin the result of a command.
_EXIT_CODE = re.compile(
    r"(?:(?:Chunk ID|Wall time): .*\n)*(?:Exit code:?|Process exited with code) (-?\d{1,3})(?:\n|\Z)"
)
_IN_TAGS = re.compile(r"\s*<([\w -]{1,40})>.*</\1>\s*", re.DOTALL)


def call_event(call: ToolCall) -> kinds.ToolCall:
    arguments = parse_arguments(call.arguments) or {}
    command = arguments.get("command", arguments.get("cmd"))
    if isinstance(command, list):
        command = shlex.join(map(str, command))
    is_shell = isinstance(command, str) and "path" not in arguments  # An editor's `command` is a word such as `view`.
    return kinds.ToolCall(id=call.id, name=call.name, arguments=call.arguments, command=command if is_shell else "")


def result_event(result: Entry, name: ModelName) -> kinds.ToolResult:
    """What the program told its model. A JSON object with `returncode` and `output` is unwrapped."""
    fields = parse_arguments(result.text) or {}
    code = fields["returncode"] if type(fields.get("returncode")) is int else None
    is_plain = code is not None and fields.keys() == {"returncode", "output"} and isinstance(fields["output"], str)
    event = kinds.ToolResult(
        id=result.call_id,
        output=name.hidden_in(fields["output"] if is_plain else result.text),
        exit_code=int(stated[1]) if (stated := _EXIT_CODE.match(result.text)) else code,
        timed_out=False,
        truncated=False,
        scaffold=True,
    )
    if result.is_error:
        event.failed = True
    return event


def prompt_events(prompts: Sequence[Entry], task: str, name: ModelName) -> list[kinds.Prompt]:
    """A user's message that is wholly inside a tag, and is not the task, is marked as the program's context."""
    events = []
    for entry in prompts:
        events.append(event := kinds.Prompt(role=entry.role, text=name.hidden_in(entry.text), scaffold=True))
        if entry.role == "user" and _IN_TAGS.fullmatch(entry.text) and task.strip() not in entry.text:
            event.context = True
    return events


class RequestLog:
    """Records each request as a change to an earlier one, so that a long history is stored only once."""

    def __init__(self, journal: Journal, name: ModelName) -> None:
        self._journal = journal
        self._name = name
        self._last: dict[int, tuple[int, list[Data]]] = {}  # For each thread, its last request's `seq` and items.

    def add(self, event: kinds.Request, request: ProgramRequest, items: list[Data], step: int) -> None:
        # The format of a Chat Completions request refers to the one before it, whatever its thread.
        is_chat = request.dialect.path == "/chat/completions"
        key = 0 if is_chat else event.thread
        base, earlier = self._last.get(key, (0, []))
        event.kept = common_prefix_length(earlier, items)
        changed = {request.dialect.history_key: items[event.kept :]}
        event.blob = self._stored(changed | request.settings if is_chat else changed)
        if not is_chat:
            event.settings = {"blob": self._stored(request.settings)}
            if event.kept:
                event.base = base
        self._last[key] = self._journal.add(event, step).seq, items

    def _stored(self, value: Data) -> str:
        return self._journal.store_blob(canonical(self._name.hidden_in(value)).encode())
