"""Turns an editor tool's call, or a patch in Codex's format, into a shell command that writes the result."""

import posixpath
import re
import shlex
from collections.abc import Callable

from trials.record import tools
from trials.record.events import Data

_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n(?:\*\*\* Move to: (.+)\n)?", re.MULTILINE)


class Unplayable(Exception):
    """The message says why an action cannot be played."""


def _writing(path: str, text: str) -> str:
    if any("\ud800" <= letter <= "\udfff" for letter in text):
        raise Unplayable("the file's text is not UTF-8")
    folder = shlex.quote(posixpath.dirname(path) or ".")
    return f"{{ [ -d {folder} ] || mkdir -p -- {folder}; }} && printf %s {shlex.quote(text)} > {shlex.quote(path)}"


def _editing(path: str, edited: str | None) -> str:
    """An editor reads the file first, even if its edit then does not fit."""
    misfit = "{ echo 'The edit does not fit the file.'; false; }"
    return f"cat -- {shlex.quote(path)} >/dev/null && {misfit if edited is None else _writing(path, edited)}"


def _first(given: Data, keys: tuple[str, ...]) -> str | None:
    return next((given[key] for key in keys if isinstance(given.get(key), str)), None)


def edit_command(path: str, given: Data, read: Callable[[str], str | None]) -> str:
    if (content := _first(given, tools.CONTENT_KEYS)) is not None:
        return _writing(path, content)
    text, listed = read(path), given.get("edits")
    for edit in listed if isinstance(listed, list) else [given]:
        text = _edited(text, edit if isinstance(edit, dict) else {})
    return _editing(path, text)


def _edited(text: str | None, edit: Data) -> str | None:
    old, new, line = _first(edit, tools.OLD_KEYS), _first(edit, tools.NEW_KEYS) or "", str(edit.get("insert_line"))
    if old:
        fits = text is not None and (text.count(old) == 1 or (old in text and edit.get("replace_all")))
        return text.replace(old, new) if text is not None and fits else None
    if not re.fullmatch(r"[0-9]{1,9}", line):
        raise Unplayable("this kind of edit is not known")
    lines = (text or "").splitlines(keepends=True)
    return text and "".join([*lines[: int(line)], new.removesuffix("\n") + "\n", *lines[int(line) :]])


def patch_command(patch: str, read: Callable[[str], str | None]) -> str:
    pieces, commands = _SECTION.split(patch.partition("*** End Patch")[0]), []
    for verb, path, moved, body in zip(pieces[1::4], pieces[2::4], pieces[3::4], pieces[4::4], strict=True):
        if verb == "Add":
            commands.append(_writing(path, "".join(line[1:] for line in body.splitlines(keepends=True))))
        elif verb == "Delete":
            commands.append(f"rm -- {shlex.quote(path)}")
        else:
            commands.append(_editing(path, _patched(read(path), body)))
            commands += [f"mv -- {shlex.quote(path)} {shlex.quote(moved)}"] if moved else []
    if not commands:
        raise Unplayable("its patch is not in the format of `apply_patch`")
    return " && ".join(commands)


def _patched(text: str | None, body: str) -> str | None:
    """Each hunk applies at the first place that fits, after the previous hunk and after its `@@` line's text."""
    if text is None:
        return None
    done, rest = "", "\n" + text.removesuffix("\n") + "\n"
    pieces = ["", *re.split(r"^@@ ?(.*)\n", body.replace("*** End of File\n", ""), flags=re.MULTILINE)]
    for context, hunk in zip(pieces[::2], pieces[1::2], strict=True):
        lines = hunk.removesuffix("\n").split("\n") if hunk else []
        old, new = ("\n" + "".join(f"{line[1:]}\n" for line in lines if line[:1] != other) for other in "+-")
        start = max(rest.rfind("\n", 0, rest.find(context.strip()) + 1), 0)
        if (at := len(rest) - 1 if lines and old == "\n" else rest.find(old, start)) < 0:
            return None
        done, rest = done + rest[:at] + new[:-1], rest[at + len(old) - 1 :]
    return (done + rest)[1:]
