"""Tool calls: which of them are shell commands, and those that an agent wrote inside its text."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from trials.exchange.readers.sample import Call, Entry, Prompt, Result, Turn

_SHELL_TOOL = re.compile(r"bash|shell|terminal|console|command|cmd|exec|^(z?sh|run)$", re.IGNORECASE)
_COMMAND_KEYS = ("command", "cmd", "commands", "keystrokes", "script", "input")

# Each may also end with the text: a stop sequence cuts the closing tag off, and the search stays linear.
_FUNCTION = re.compile(r"<function=([\w.-]{1,100})>(.*?)(?:</function>|\Z)", re.DOTALL)
_PARAMETER = re.compile(r"<parameter=([\w.-]{1,100})>\n?(.*?)\n?(?:</parameter>|\Z)", re.DOTALL)
_TAG = re.compile(r"<(execute_bash|keystrokes|mswea_bash_command)(?: [^<>]{0,200})?>(.*?)(?:</\1>|\Z)", re.DOTALL)
_COMMAND_TAG = re.compile(r"^<(command|bash)>(.*?)(?:</\1>|\Z)", re.DOTALL | re.MULTILINE)
_KEYSTROKES = re.compile(r'"keystrokes"\s*:\s*("(?:[^"\\]|\\.)*+")', re.DOTALL)
_FENCE = re.compile(r"(?<!`)(`{3,9})(\w*)[ \t]*\r?\n(.*?)(?:\n[ \t]{0,8}\1[ \t]*\r?$|\Z)", re.DOTALL | re.MULTILINE)
_SHELL_FENCES = ("bash", "sh", "shell", "zsh")
_ASKS_FOR_FENCES = re.compile(r"```|triple backticks|code block", re.IGNORECASE)
_EXIT_CODE = re.compile(r"<returncode>(-?\d{1,3})</returncode>")


def call_of(call_id: str, name: str, arguments: object, *, structured: bool = True) -> Call:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return Call(call_id, name, text, _command(text, is_shell=bool(_SHELL_TOOL.search(name))), structured)


def shell_call(command: str) -> Call:
    return call_of("", "bash", {"command": command}, structured=False)


def _command(text: str, *, is_shell: bool) -> str | None:
    """A tool of any name is a shell if it takes a command, unless that is an editor's verb for a path."""
    try:
        arguments = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text if is_shell and not text.lstrip().startswith(("{", "[")) else None
    if not isinstance(arguments, dict):
        return arguments if is_shell and isinstance(arguments, str) else None
    if not is_shell and "path" in arguments:
        return None
    for key in _COMMAND_KEYS if is_shell else ("command", "cmd"):
        if isinstance(value := arguments.get(key), str):
            return value
        if isinstance(value, list) and all(isinstance(word, str | int | float) for word in value):
            return ("\n".join if key == "commands" else shlex.join)(map(str, value))
    return None


def with_written_calls(entries: list[Entry], *, runs_fences: bool = False) -> list[Entry]:
    """Adds the calls that stand in the text. The user's message after one is then its result.

    An agent with tools uses a fenced block to explain. One without runs it, if it was asked to or gets an answer.
    """
    has_tools = any(call.structured for entry in entries if isinstance(entry, Turn) for call in entry.calls)
    system = (entry.text for entry in entries if isinstance(entry, Prompt) and entry.role == "system")
    is_asked = runs_fences or any(map(_ASKS_FOR_FENCES.search, system))
    found: list[Entry] = []
    for index, entry in enumerate(entries):
        last = found[-1] if found else None
        if isinstance(entry, Turn):
            is_answered = index + 1 < len(entries) and not isinstance(entries[index + 1], Turn)
            calls = entry.calls or list(_tagged(entry.text))
            if not calls and not has_tools and (is_asked or is_answered):
                calls = _fenced(entry.text, bare_too=is_asked)
            entry.calls = [replace(call, id=call.id or f"call-{index}-{n}") for n, call in enumerate(calls)]
        elif isinstance(last, Turn) and last.calls:
            if isinstance(entry, Result):
                entry = replace(entry, id=entry.id or last.calls[-1].id)
            elif entry.role == "user" and not last.calls[-1].structured:
                code = _EXIT_CODE.match(entry.text)
                entry = Result(last.calls[-1].id, entry.text, int(code[1]) if code else None)
        found.append(entry)
    return found


def _tagged(text: str) -> Iterator[Call]:
    for name, body in _FUNCTION.findall(text):
        yield call_of("", name, dict(_PARAMETER.findall(body)), structured=False)
    text = _FUNCTION.sub("", text)
    for _, command in _TAG.findall(text) or _COMMAND_TAG.findall(text):
        yield shell_call(command.strip())
    for quoted in _KEYSTROKES.findall(text):
        try:
            yield shell_call(json.loads(quoted, strict=False))
        except ValueError:
            yield shell_call(quoted[1:-1])
    yield from (shell_call(body) for _, language, body in _FENCE.findall(text) if language == "mswea_bash_command")


def _fenced(text: str, *, bare_too: bool) -> list[Call]:
    blocks = _FENCE.findall(text)
    commands = [body for _, language, body in blocks if language.lower() in _SHELL_FENCES]
    bare = [body for _, language, body in blocks if bare_too and not language]
    return list(map(shell_call, commands or bare[-1:]))
