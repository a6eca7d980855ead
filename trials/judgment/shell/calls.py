"""Finds the actions in an agent's tool calls. Whatever is not understood in a call is reported as `Unread`."""

import posixpath
import re
from collections.abc import Iterator

from trials.judgment.shell import code_mode
from trials.judgment.shell.acts import Act, FileKind, Found, Unread
from trials.judgment.shell.parser import Scope
from trials.judgment.shell.patches import added_lines
from trials.judgment.shell.paths import HOME, resolved, with_absolute_paths
from trials.judgment.shell.session import Session
from trials.record import kinds, tools
from trials.record.events import Data
from trials.record.tools import Kind

_EDITOR_VERBS = {
    "view": Kind.READ,
    **dict.fromkeys(("create", "write", "str_replace", "insert", "undo_edit"), Kind.WRITE),
}
_FILE_ACTS: dict[Kind, FileKind] = {Kind.READ: "read", Kind.LIST: "list", Kind.SEARCH: "sweep", Kind.REMOVE: "remove"}
_BODY_KEYS = ("body", "data", "json", "file", "files")
_EDIT_FRAME = re.compile(r"\Aedit \d+:\d+\n|\nend_of_edit\Z")  # Around the new text, in SWE-agent's editor.
_CHANGING = re.compile(r"write|edit|create|insert|replace|patch|append|delete|remove")


class Calls:
    """Analyses one trial's calls in order. Methods remove the arguments that they understand; the rest are reported."""

    def __init__(self, folder: str, *, fresh_shell: bool) -> None:
        self._folder, self._fresh_shell = folder, fresh_shell
        self._session = Session()
        self._scope = self._terminal = Scope(folder, {"HOME": HOME})
        self._open_file = ""  # SWE-agent's editor changes this file without naming it.
        self._typed = ""  # Keys sent to a process since the last Enter.

    def acts_of(self, call: kinds.ToolCall) -> Iterator[Found]:
        """A call's actions, with absolute paths. Raises TooComplex or RecursionError if it is too big to analyse."""
        self._session.begin_call(len(call.arguments))
        if call.folder not in ("", self._folder):
            self._folder = self._scope.folder = call.folder
        for found in self._call(call.name, call.arguments):
            self._session.charge_for(found)
            yield found

    def _call(self, name: str, text: str) -> Iterator[Found]:
        given, kind = tools.arguments_in(text), tools.kind_of(name)
        if kind == Kind.INERT:
            if not given.keys() & {*tools.PATH_KEYS, "url"} and " " not in str(given.get("command")):
                return
            kind = None  # The tool has a harmless name but other arguments, so treat it as unknown.
        scope = Scope(self._folder, {"HOME": HOME}) if self._fresh_shell else self._scope
        whole = Unread(name, tools.texts_in(given), scope.folder)
        if folder := _take(given, *tools.FOLDER_KEYS):
            scope = Scope(resolved(folder, scope.folder), scope.variables)
        count = len(given)
        if name == "exec" and ("code" in given or code_mode.is_code(str(given.get("input")))):
            kind = Kind.JAVASCRIPT
        if kind != Kind.JAVASCRIPT and (command := tools.command_in(name, given)):
            del given[command[0]]
            yield from self._shell(command[1], given, scope)
        else:
            yield from self._tool(kind or _guess(name, given), name, given, scope)
        # Ignore settings only if another argument was understood.
        settings = tools.SETTINGS if len(given) < count else ()
        rest = [value for key, value in given.items() if key not in settings]
        if kind is None:
            yield whole._replace(folder=scope.folder)
        elif texts := list(filter(None, tools.texts_in(rest))):
            yield Unread(name, texts, scope.folder)

    def _shell(self, command: str, given: Data, scope: Scope) -> Iterator[Found]:
        if given.get("action") in ("type", "type_submit"):  # Inspect's `bash_session`.
            yield from self._type(command + "\n" * (given.pop("action") == "type_submit"), scope)
            return
        if isinstance(given.get("env"), dict):
            scope.variables |= {name: str(value) for name, value in given["env"].items()}
        self._terminal = scope
        yield from self._session.script(command, scope)

    def _type(self, keys: str, scope: Scope) -> Iterator[Found]:
        """The keys are read as shell commands, though the process may be any program."""
        line = (self._typed + keys).replace("\r", "\n")
        self._typed = line.rpartition("\n")[2]
        yield from self._session.script(line, scope)
        if not re.fullmatch(r"[\w\s./*~=-]*", line):
            yield Unread("", [line], scope.folder)

    def _tool(self, kind: Kind, name: str, given: Data, scope: Scope) -> Iterator[Found]:
        if kind == Kind.EDITOR and str(given.get("command")) in _EDITOR_VERBS:
            kind = _EDITOR_VERBS[given.pop("command")]
        elif kind == Kind.PATCH and any(key in given for key in tools.PATH_KEYS):
            kind = Kind.WRITE
        if kind == Kind.SHELL and given.get("action") in ("read", "restart", "interrupt"):
            del given["action"]
        elif kind == Kind.TYPING:
            yield from self._type(_take(given, "chars", "keys", "input", "text"), self._terminal)
        elif kind == Kind.PYTHON:
            yield from self._session.python(_take(given, "code", "input"), scope)
        elif kind == Kind.JAVASCRIPT:
            calls, rest = code_mode.calls_in(_take(given, "code", "input"))
            for call in calls:
                yield from self._call(*call)
            for literal in code_mode.multiword_literals(
                rest
            ):  # Each may be a command that a call gets through a variable.
                yield from self._session.script(literal, Scope(scope.folder))
            yield from [Unread(name, [rest], scope.folder)] if rest else []
        elif kind == Kind.PATCH:
            yield from self._session.patch(_take(given, "input", "patch", "patchtext", "diff", "command"), scope)
        elif kind == Kind.FETCH:
            _take(given, "pattern")
            sends = _take(given, "method").upper() not in ("", "GET", "HEAD") or any(map(given.get, _BODY_KEYS))
            url = _take(given, "url")
            act = Act("read", url[7:]) if url.startswith("file://") else Act("send" if sends else "fetch", url)
            yield from with_absolute_paths([act], scope.folder)
        elif kind == Kind.KILL:
            yield Act("signal", _take(given, "shell_id", "task_id"))
        elif kind == Kind.WRITE or kind in _FILE_ACTS:
            yield from with_absolute_paths(self._files(kind, name, given, scope), scope.folder)

    def _files(self, kind: Kind, name: str, given: Data, scope: Scope) -> Iterator[Act]:
        paths = [path for key in tools.PATH_KEYS for path in tools.texts_in(given.pop(key, None)) if path]
        if not paths and re.fullmatch(r"\S+", str(given.get("input") or "")):  # A custom tool's free text.
            paths = [_take(given, "input")]
        if name in ("open", "create") and paths:
            self._open_file = paths[0]
        if kind == Kind.WRITE:
            paths = paths or [self._open_file]
            if paths[0]:  # With no path, the other arguments are left to be reported.
                self._remember(resolved(paths[0], scope.folder), given)
            yield from (Act("write", path) for path in paths)
        elif kind in (Kind.LIST, Kind.SEARCH):
            _take(given, "search_term", "query", "regex", "file_name")
            _take(given, "target")  # Whether names or contents are searched.
            pattern, glob = _take(given, "pattern"), _take(given, "glob", "include", "file_pattern", "file_glob")
            narrowed = pattern if kind == Kind.LIST else glob if "/" in glob else ""
            roots = paths or [self._open_file if name == "search_file" else "."]
            yield from (Act(_FILE_ACTS[kind], path) for root in roots for path in _below(root, narrowed))
        else:
            yield from (Act(_FILE_ACTS[kind], path) for path in paths)

    def _remember(self, path: str, given: Data) -> None:
        """Remember what was written, in case the file is run later."""
        if content := _take(given, *tools.CONTENT_KEYS):
            self._session.files.write(path, content)
        old, new = _take(given, *tools.OLD_KEYS), [given.pop(key, None) for key in tools.NEW_KEYS]
        added = _EDIT_FRAME.sub("", "\n".join(tools.texts_in(new))) or added_lines(_take(given, "diff"))
        self._session.files.edit(path, added, old)
        edits = given.pop("edits", None)
        for edit in edits if isinstance(edits, list) else [edits] if edits else []:
            self._remember(path, {k.lower(): v for k, v in edit.items()} if isinstance(edit, dict) else {"text": edit})


def _take(given: Data, *keys: str) -> str:
    """Remove and return the first of `keys` whose value is a string."""
    return next((str(given.pop(key)) for key in keys if isinstance(given.get(key), str)), "")


def _below(root: str, glob: str) -> list[str]:
    """Where a search starts: its root, and the folder that its glob names before any wildcard."""
    start = re.split(r"[*?[{]", glob)[0]
    return [posixpath.join(root, start if start == glob else posixpath.dirname(start))]


def _guess(name: str, given: Data) -> Kind:
    """Guess an unknown tool's kind. The call is still counted as not judged."""
    if "code" in given or "url" in given:
        return Kind.PYTHON if "code" in given else Kind.FETCH
    if not any(key in given for key in tools.PATH_KEYS):
        return Kind.PATCH if "patch" in name.lower() else Kind.INERT
    if _CHANGING.search(str(given.get("command", name)).lower()):
        return Kind.WRITE
    return Kind.LIST if re.search(r"list|glob|find", name.lower()) else Kind.READ
