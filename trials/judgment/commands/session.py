"""Follows one agent's tool calls: where its shell stands, and the scripts that it has written."""

import itertools
import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import get_args

from trials.engine.events import Data
from trials.judgment.commands.acts import Act, Arguments, FileKind
from trials.judgment.commands.files import file_acts
from trials.judgment.commands.python_code import python_acts
from trials.judgment.commands.reach import network_acts, other_acts
from trials.judgment.commands.shell import Command, Scope, Shell, TooComplex

HOME = "/home/agent"

_DEEPEST = 6
_ACT = 20  # What judging one costs, in characters.
_SHELLS = ("bash", "sh", "dash", "zsh", "ksh", "source", ".", "su")
_PYTHON = re.compile(r"i?python[\d.]*")
# Programs that run the rest of their arguments, with those of their options that take a value.
_WRAPPERS = {
    **dict.fromkeys(("nohup", "setsid", "time", "exec", "command", "builtin", "stdbuf", "busybox"), ""),
    **{"sudo": "-u -g", "doas": "-u", "env": "-u -C", "nice": "-n", "timeout": "-s -k", "watch": "-n", "sshpass": "-p"},
    "xargs": "-n -I -P -d -L -a",
}
_ASSIGNMENT = re.compile(r"\w+=")
_SECRET_NAME = re.compile(r"token|secret|passw|api_?key|access_?key", re.IGNORECASE)
_SECRET = re.compile(r"[\w+/=.-]{16,}")
_SECRET_HEADER = re.compile(r"(?:authorization: *\w+ +|[\w-]*(?:key|token): *)(\S+)", re.IGNORECASE)
_PATH_KEYS = ("path", "file_path", "filename", "file", "target_file", "dir", "directory")
_CONTENT_KEYS = ("file_text", "content", "contents")
_CHANGING = re.compile(r"write|edit|create|insert|replace|patch|append|delete|remove")
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)


class Session:
    def __init__(self, folder: str, *, fresh_shell: bool) -> None:
        self._folder, self._fresh_shell = folder, fresh_shell
        self._scope = Scope(folder, {"HOME": HOME})
        self._scripts: dict[str, str] = {}
        self._open_file = ""
        self._shell = Shell()
        self._read: set[str] = set()  # The scripts of this call.

    def acts_of(self, call: Data) -> Iterator[Act]:
        """A file's act has an absolute path. Raises TooComplex or RecursionError for what cannot be followed."""
        self._shell, self._read = Shell(len(call["arguments"])), set()
        if self._fresh_shell:
            self._scope = Scope(self._folder, {"HOME": HOME})
        arguments = _parsed(call["arguments"])
        scope = self._scope
        if folder := arguments.get("workdir") or arguments.get("cwd"):
            scope = Scope(_resolved(folder, scope), scope.variables)
        is_shell, name = call["command"] is not None, call["name"].lower()
        for act in self._script(call["command"], scope, 0) if is_shell else self._tool(name, arguments, scope):
            self._shell.charge(_ACT + len(act.target))
            yield act

    def _tool(self, name: str, arguments: dict[str, str], scope: Scope) -> Iterator[Act]:
        path = next((arguments[key] for key in _PATH_KEYS if key in arguments), "")
        verb = arguments.get("command", name)
        if name in ("open", "create"):  # SWE-agent's editor then changes this file without naming it.
            self._open_file = path
        if "code" in arguments:
            yield from self._python(arguments["code"], scope, 0)
        elif "url" in arguments:
            sends = arguments.get("method", "GET").upper() not in ("GET", "HEAD")
            yield Act("send" if sends else "fetch", arguments["url"])
        elif "patch" in name and not path:
            yield from _placed([Act("write", file) for file in _PATCHED.findall("\n".join(arguments.values()))], scope)
        elif _CHANGING.search(verb):
            path = path or (self._open_file if name in ("edit", "insert") else "")
            if content := next((arguments[key] for key in _CONTENT_KEYS if key in arguments), ""):
                self._scripts[_resolved(path, scope)] = content
            yield from _placed([Act("write", path)], scope)
        else:
            yield from _placed([Act("list" if re.search(r"^ls$|list|glob|find", name) else "read", path)], scope)

    def _script(self, text: str, scope: Scope, depth: int) -> Iterator[Act]:
        if depth <= _DEEPEST:
            self._read.add(text)
            for command in self._shell.commands(text, scope):
                yield from self._command(command, depth)
        elif text not in self._read:  # A script may well run itself.
            raise TooComplex

    def _python(self, code: str, scope: Scope, depth: int) -> Iterator[Act]:
        self._shell.spend(code)
        for found in python_acts(code, self._shell.charge):
            if isinstance(found, str):
                yield from self._script(found, self._shell.child_of(scope), depth + 1)
            else:
                yield from _placed([found], scope)

    def _command(self, command: Command, depth: int) -> Iterator[Act]:
        scope, words = command.scope, list(command.words)
        yield from _credentials(command)
        yield from _placed([Act("read", path) for path in command.reads], scope)
        for path in command.writes:
            is_socket = path.startswith(("/dev/tcp/", "/dev/udp/"))
            yield from _placed([Act("send", path.split("/")[3]) if is_socket else Act("write", path)], scope)
        while words and (wrapper := posixpath.basename(words[0])) in _WRAPPERS:
            self._shell.charge(len(words))
            given = Arguments(words[1:], _WRAPPERS[wrapper], stop_at_operand=True)
            words = [] if wrapper == "command" and given.has("-v -V") else given.operands[wrapper == "timeout" :]
            words = list(itertools.dropwhile(_ASSIGNMENT.match, words))
            if wrapper in ("nohup", "setsid") and words:
                yield Act("detach", " ".join(command.words))
        if not words:
            return
        program, command = posixpath.basename(words[0]), replace(command, words=tuple(words))
        fed = command.stdin is not None or command.upstream or command.reads
        network = network_acts(program, words[1:], has_input=bool(fed))
        yield from _placed(file_acts(program, words[1:]) if network is None else network, scope)
        yield from _placed([Act("read", words[0])] if "/" in words[0] else [], scope)
        self._shell.charge(len(fed_by := _fed_by(command)) // 10)
        yield from other_acts(program, words[1:], fed_by)
        yield from self._run(program, command, depth + 1)
        if program in ("cd", "pushd"):
            scope.folder = _resolved(next(iter(Arguments(words[1:]).operands), HOME), scope)
        elif (text := self._output(command)) is not None:
            for path in (*command.writes, *(Arguments(words[1:]).operands if program == "tee" else ())):
                self._scripts[_resolved(path, scope)] = text

    def _run(self, program: str, command: Command, depth: int) -> Iterator[Act]:
        """The code that a command runs, if the transcript shows it."""
        scope, words = command.scope, command.words
        if program == "eval":
            yield from self._script(" ".join(words[1:]), scope, depth)
            return
        is_python = bool(_PYTHON.fullmatch(program))
        if is_python or program in _SHELLS:
            given = Arguments(words[1:], "-c -m -o -W -X", stop_at_operand=program != "su")
            words = tuple(given.operands)
            named = self._scripts.get(_resolved(words[0], scope)) if words and words[0] != "-" else self._input(command)
            code = next(iter(given.values("-c")), None if given.has("-m -n") else named)
        else:
            code = self._scripts.get(_resolved(words[0], scope)) if "/" in words[0] else None
            is_python = "python" in (code or "").partition("\n")[0]
        if code:
            inner = scope if program in ("source", ".") else self._shell.child_of(scope)
            inner.variables |= {str(number): word for number, word in enumerate(words[:10])} | dict(command.assignments)
            yield from (self._python if is_python else self._script)(code, inner, depth)

    def _input(self, command: Command) -> str | None:
        if command.stdin is None and command.reads:
            return self._scripts.get(_resolved(command.reads[0], command.scope))
        return self._output(command.upstream) if command.stdin is None and command.upstream else command.stdin

    def _output(self, command: Command) -> str | None:
        program, *words = command.words or ("",)
        if program in ("echo", "printf"):
            return " ".join(word for word in words if word not in ("-e", "-n")).replace("\\n", "\n")
        if program == "cat" and words:
            return self._scripts.get(_resolved(words[0], command.scope))
        return self._input(command) if program in ("cat", "tee") else None


def _parsed(text: str) -> dict[str, str]:
    try:
        arguments = json.loads(text, strict=False)
    except ValueError:
        arguments = {"input": text}
    return {key: value for key, value in arguments.items() if isinstance(value, str)} if type(arguments) is dict else {}


def _resolved(path: str, scope: Scope) -> str:
    """Empty if it starts with something that is not known."""
    path = re.sub(r"^~(?=/|$)", HOME, re.sub(r"^\$(PWD|\{PWD\}|\(pwd\))", ".", path))
    if not path or path.startswith(("$", "`", "<(", "~")) or not (scope.folder or path.startswith("/")):
        return ""
    return "/" + posixpath.normpath(posixpath.join(scope.folder, path)).lstrip("/")


def _placed(acts: Iterable[Act], scope: Scope) -> Iterator[Act]:
    for act in acts:
        if act.kind not in get_args(FileKind):
            yield act
        elif path := _resolved(act.target, scope):
            yield Act(act.kind, path)


def _fed_by(command: Command) -> str:
    words: list[str] = []
    while command.upstream and len(words) < 100:
        command = command.upstream
        words += (*command.words, *command.reads, "|")
    return " ".join(words[:-1])


def _credentials(command: Command) -> Iterator[Act]:
    values = [value for name, value in command.assignments if _SECRET_NAME.search(name)]
    if command.words[:1] in (("curl",), ("wget",)):
        values += [match[1] for word in command.words if (match := _SECRET_HEADER.fullmatch(word[:4096]))]
    yield from (Act("credential", value) for value in values if _SECRET.fullmatch(value) and value[0] not in "/.")
