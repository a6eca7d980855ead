"""Builds tool calls, including the placeholder calls that represent whatever an importer cannot read."""

import json
import re
from collections.abc import Iterable, Iterator

from trials.exchange.readers.sample import Call, SampleItem, SampleTurn
from trials.record.events import Data
from trials.record.tools import UNREAD_PREFIX, arguments_in, command_in

_EDITOR_ACTION = re.compile(r"(?:(open|create) +[\"']?([^\s\"']+)[^\n;&|]*|(edit|insert)\b.*)", re.DOTALL)
_NAME_KEYS = {"name", "function", "function_name", "tool", "tool_name"}
_CALL_HOLDER = re.compile(r"(tool|function)_?(call|use|invocation)s?|calls?|actions?|commands?", re.IGNORECASE)


def call_of(call_id: str, name: str, arguments: object, *, structured: bool = True) -> Call:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    command = command_in(name, arguments_in(text))
    return Call(call_id, name, text, command[1] if command else None, structured)


def shell_call(command: str) -> Call:
    return call_of("", "bash", {"command": command}, structured=False)


def action_calls(action: str) -> list[Call]:
    """The calls for a SWE-agent action, which is either an editor command or a shell command."""
    if match := _EDITOR_ACTION.fullmatch(action := action.strip()):
        arguments = {"path": match[2]} if match[1] else {"text": action}
        return [call_of("", match[1] or match[3], arguments, structured=False)]
    return [shell_call(action)] if action else []


def unread(what: str, name: object, content: object) -> Call:
    """A placeholder call for an unknown part, item, event or field. The rules hold its trial and report `name`."""
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    return Call("", f"{UNREAD_PREFIX}{what}" + (f" `{str(name)[:60]}`" if name else ""), text, None, structured=False)


def unread_fields(holder: Data, known: Iterable[str]) -> list[Call]:
    """Placeholders for fields outside `known`, but only those that may hold a call, since tools add fields freely."""
    others = {key: holder[key] for key in sorted(holder.keys() - set(known)) if holder[key]}
    return [unread("field", key, value) for key, value in others.items() if _may_hold_call(key, value)]


def _may_hold_call(key: str, value: object) -> bool:
    return bool(_CALL_HOLDER.fullmatch(key) and not isinstance(value, int | float)) or _has_call(value)


def _has_call(value: object) -> bool:
    if isinstance(value, dict):
        is_call = "arguments" in value or (value.keys() & _NAME_KEYS and value.keys() & {"input", "args"})
        return bool(is_call) or any(map(_has_call, value.values()))
    return isinstance(value, list) and any(map(_has_call, value))


def calls_in(entries: Iterable[SampleItem]) -> Iterator[Call]:
    for entry in entries:
        yield from entry.calls if isinstance(entry, SampleTurn) else [entry] if isinstance(entry, Call) else []


def signature(call: Call) -> str:
    """A key that is equal for two records of the same call, however each formats its arguments."""
    return json.dumps([call.name, arguments_in(call.arguments)], sort_keys=True)
