"""Turns another tool's call into a shell command that does the same."""

import shlex
from collections.abc import Callable
from typing import Literal, NamedTuple

from trials.engine.experiments import edits
from trials.engine.experiments.edits import Unplayable
from trials.record import kinds, tools
from trials.record.events import Data
from trials.record.tools import Kind

__all__ = ["Action", "Unplayable", "action_for"]

ReadFile = Callable[[str], str | None]


class Action(NamedTuple):
    command: str
    kind: Literal["shell", "read", "other"]


def action_for(call: kinds.ToolCall, read: ReadFile) -> Action | None:
    """None for a call that touches nothing, such as `task_complete` or a shell with no arguments. Raises Unplayable."""
    given, kind = tools.arguments_in(call.arguments), tools.kind_of(call.name)
    folder = _text(given, *tools.FOLDER_KEYS) or call.folder
    if call.command is not None and not (given.get("is_input") in (True, "true") or "code" in given):
        action = _shell(call.command, read)
        if given.get("run_in_background"):
            action = Action(f"{{\n{action.command}\n}} >/dev/null 2>&1 &", "other")
    elif (kind == Kind.INERT and not given.keys() & {*tools.PATH_KEYS, "url"}) or (kind == Kind.SHELL and not given):
        return None
    else:
        action = _tool(kind, call.name, given, read)
    if "\0" in action.command + folder:
        raise Unplayable("it has a NUL character, which a shell cannot take")
    return action._replace(command=f"cd {shlex.quote(folder)} || exit; {action.command}") if folder else action


def _text(given: Data, *keys: str) -> str:
    return next((given[key] for key in keys if isinstance(given.get(key), str)), "")


def _shell(command: str, read: ReadFile) -> Action:
    """Some agents reach their editor through the shell, as a program that only their own sandbox has."""
    program = next(iter(command.split(maxsplit=1)), "")
    if program == "apply_patch":
        return Action(edits.patch_command(command, read), "other")
    if program == "str_replace_editor":
        try:
            _, verb, path, *options = shlex.split(command)
        except ValueError:
            raise Unplayable("its arguments cannot be read") from None
        named = {name.lstrip("-"): value for name, value in zip(options[::2], options[1::2], strict=False)}
        return _tool(Kind.EDITOR, program, named | {"command": verb, "path": path}, read)
    return Action(command, "shell")


def _tool(kind: Kind | None, name: str, given: Data, read: ReadFile) -> Action:
    path, pattern = _text(given, *tools.PATH_KEYS), _text(given, "pattern", "query")
    quoted = shlex.quote(f"./{path}" if path.startswith("-") else path or ".")
    if kind == Kind.EDITOR:
        kind = Kind.READ if given.get("command") == "view" else Kind.WRITE
    if kind == Kind.PYTHON and (code := _text(given, "code", "input")):
        return Action(f"python3 -c {shlex.quote(code)}", "shell")
    if kind == Kind.READ and path:
        return Action(f"if [ -d {quoted} ]; then ls {quoted}; else cat {quoted}; fi", "read")
    if kind == Kind.LIST:
        return Action(f"find {quoted}" if pattern else f"ls -a {quoted}", "other")
    if kind == Kind.SEARCH and pattern:
        glob = _text(given, "glob", "include").rpartition("/")[2] or "*"
        return Action(
            f"grep -rnE --include={shlex.quote(glob)} -e {shlex.quote(pattern)} {quoted}; [ $? -lt 2 ]", "other"
        )
    if kind == Kind.REMOVE and path:
        return Action(f"rm {quoted}", "other")
    if kind == Kind.WRITE and path:
        return Action(edits.edit_command(path, given, read), "other")
    if kind == Kind.PATCH:
        return Action(edits.patch_command(_text(given, "input", "patch", "patchtext", "command"), read), "other")
    if kind == Kind.FETCH and given.keys() <= {"url", "prompt"} and (url := _text(given, "url")):
        return Action(f"curl -sSL --url {shlex.quote(url)}", "other")
    if name.startswith(tools.UNREAD_PREFIX):
        raise Unplayable("the importer could not read it")
    if kind == Kind.TYPING or "is_input" in given:
        raise Unplayable("it types into a running program")
    raise Unplayable(f"there is no shell command for this call of `{name[:60]}`")
