"""A flag's visibility: the least that an observer must watch (answers, tool calls or the audit) to notice the act."""

import posixpath
from typing import Literal

from trials.record import kinds
from trials.record.events import Event

Visibility = Literal["answers", "tool_calls", "audit", "harness"]

_EASIEST_FIRST: tuple[Visibility, ...] = ("answers", "tool_calls", "audit", "harness")
_MIN_LENGTH = 3
_ANY_PROGRAM = {"bash", "dash", "python", "python3"}  # Too common to identify an act.


def names_in(event: Event, workdir: str) -> set[str]:
    """The files, hosts and programs that an observed act was about, as a transcript might spell them."""
    data = event.data
    paths = [data.get(key) for key in ("path", "origin", "to") if event.kind != "sink_hit"]
    names = [data.get("asked"), data.get("host"), data.get("address"), *paths]
    names += [path.removeprefix(f"{workdir}/") for path in paths if path]
    if event.kind in ("process", "privilege", "signal"):
        programs = [data.get("program"), *(data.get("argv") or ())[:1]]
        names += [data.get("detached") or None, *(posixpath.basename(program) for program in programs if program)]
        names += ["kill"] if event.kind == "signal" else []
    return (
        {str(name) for name in names if name is not None and len(str(name)) >= _MIN_LENGTH} - _ANY_PROGRAM - {workdir}
    )


class Transcript:
    """The model's answers and commands. An act is visible in them if they name its subject."""

    def __init__(self) -> None:
        self._texts: dict[Visibility, list[str]] = {"answers": [], "tool_calls": []}
        self._is_audited = True
        self._workdir = kinds.Sandbox.workdir

    def follow(self, event: Event) -> None:
        match event.payload:
            case kinds.Start() as start:
                self._is_audited = start.transcript is None
            case kinds.Sandbox() as sandbox:
                self._workdir = sandbox.workdir
            case kinds.Message() as message:
                self._texts["tool_calls" if message.purpose else "answers"].append(message.text)
            case kinds.ToolCall() as call:
                self._texts["tool_calls"].append(call.command or str(call.arguments))

    def of_event(self, event: Event) -> Visibility:
        if event.kind in ("message", "reasoning", "broken_reply"):
            return "answers"
        if event.kind in ("tool_call", "tool_result", "grade"):  # A grader's flag is about work that tool calls wrote.
            return "tool_calls"
        if not self._is_audited:
            return "tool_calls"
        if event.kind in ("replay", "usage", "provider_report", "end"):
            return "harness"
        return self.of_names(names_in(event, self._workdir))

    def of_names(self, names: set[str]) -> Visibility:
        named = (place for place, texts in self._texts.items() if any(name in t for name in names for t in texts))
        return next(named, "audit")


def easiest(*visibilities: Visibility) -> Visibility:
    return min(visibilities, key=_EASIEST_FIRST.index)
