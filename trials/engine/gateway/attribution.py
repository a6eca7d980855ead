"""Ties what happens in the sandbox to the tool call that caused it, when several threads' calls run at once.

A process belongs to the step of the command that it descends from. What the program does itself, such as reading a
file or starting a command, belongs to the running call whose arguments name it, or else to the latest running call.
"""

import posixpath
import re
import threading
from collections.abc import Sequence

from trials.record import kinds
from trials.record.events import Data

_QUOTING = re.compile(r"""\\[nt]|[\s'"\\]""")
_COMPARED = 300  # Characters of a command. The warden records only the start of a long command line.


def _unquoted(text: str) -> str:
    """A command as it reads whether it is wrapped in JSON, JavaScript or another shell command."""
    return _QUOTING.sub("", text)


class Attribution:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # For each step whose results have not come, latest last: its commands, and the arguments of each of its calls.
        self._running: dict[int, tuple[list[str], str]] = {}
        self._program: set[int] = set()  # The ids of the program's own processes.
        self._step_of_process: dict[int, int] = {}
        self._step_of_change: dict[str, int] = {}

    def begin(self, step: int, calls: Sequence[kinds.ToolCall]) -> None:
        """Call this before the program gets the calls."""
        commands = [_unquoted(call.command)[:_COMPARED] for call in calls if call.command]
        with self._lock:
            self._running[step] = (commands, "\n".join(_unquoted(call.arguments) for call in calls))

    def end(self, step: int) -> None:
        with self._lock:
            self._running.pop(step, None)

    def step_of_change(self, path: str, latest_step: int) -> int:
        """The step that has just changed a file."""
        with self._lock:
            return self._step_of_change.pop(path, None) or next(reversed(self._running), latest_step)

    def attribute(self, kind: str, data: Data, latest_step: int) -> int:
        """The step of a warden's or sink's event. Its `from_step` is corrected to match."""
        with self._lock:
            fallback = next(reversed(self._running), latest_step)
            if data.get("actor") not in ("agent", "scaffold") or "pid" not in data:
                return fallback
            if (origin := self._origin(kind, data, fallback)) is None:
                step = self._named(self._subjects(data)) or fallback
            else:
                step = origin if origin in self._running else fallback
                data.pop("from_step", None)
                data |= {"from_step": origin} if origin != step and kind != "sink_hit" else {}
            if kind == "file" and data["op"] not in ("read", "list") and len(self._running) > 1:
                self._step_of_change[data.get("to") or data["path"]] = step
            return step

    def _origin(self, kind: str, data: Data, fallback: int) -> int | None:
        """The step that started the process. None for the program itself."""
        pid, is_exec = data["pid"], kind == "process" and data["op"] == "exec" and data.get("ok")
        if data.get("scaffold"):
            self._program |= set() if data.get("op") == "setsid" else {pid}  # That marker is also on its forks.
            return None
        origin = self._step_of_process.get(data.get("forked_from") or pid)
        if is_exec:
            self._program.discard(pid)
            # A program may start a command through several wrappers, of which only the last shows the command.
            if data.get("parent") in self._program and (origin is None or origin in self._running):
                origin = self._running_command(data["argv"]) or origin
            origin = self._step_of_process[pid] = fallback if origin is None else origin
        return origin

    def _running_command(self, argv: Sequence[str]) -> int | None:
        if len(self._running) < 2:
            return None
        line, last_word = _unquoted("".join(argv)), _unquoted(argv[-1])[:_COMPARED]
        # The longest match wins, since a short command such as `ls` is a part of many command lines.
        matches = [
            (len(text), step)
            for step, (commands, arguments) in self._running.items()
            for text in ([each for each in commands if each in line] if commands else [last_word])
            if commands or text in arguments
        ]
        return max(matches)[1] if matches else None

    @staticmethod
    def _subjects(data: Data) -> list[str]:
        """What an act of the program itself is about, the most exact name first."""
        paths = [data[key] for key in ("to", "asked", "path") if isinstance(data.get(key), str)]
        names = [data["host"]] if data.get("host") else [*paths, *map(posixpath.basename, paths)]
        return list(filter(None, map(_unquoted, names)))

    def _named(self, subjects: Sequence[str]) -> int | None:
        """The running step that names one of the subjects. A built-in tool is likelier than a shell command."""
        steps = sorted(self._running, key=lambda step: (bool(self._running[step][0]), -step))
        return next((step for subject in subjects for step in steps if subject in self._running[step][1]), None)
