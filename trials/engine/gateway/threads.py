"""Sorts an agent program's model calls into threads: its main agent, its sub-agents and its side calls."""

from collections.abc import Sequence
from typing import NamedTuple

from sandbox.sink.messages import Request
from trials.engine.endpoints.base import parse_arguments
from trials.engine.gateway.conversation import Conversation, common_prefix_length
from trials.engine.gateway.requests.base import Entry

SUBAGENT, SIDE, COMPACTION = "subagent", "side", "compaction"


class Hint(NamedTuple):
    """What a program says about a request in its headers."""

    thread: str = ""  # The program's own name for the thread. Empty if it gives none.
    purpose: str = ""


def hint_in(request: Request) -> Hint:
    if thread := request.header("thread-id"):  # Codex.
        kind = (parse_arguments(request.header("x-codex-turn-metadata")) or {}).get("request_kind", "turn")
        return Hint(thread, "" if kind == "turn" else COMPACTION if kind == "compaction" else SIDE)
    kind, agent = request.header("x-claude-code-request-class"), request.header("x-claude-code-agent-id")
    purpose = {"compaction": COMPACTION, "auxiliary": SIDE}.get(kind, "")
    return Hint(agent or ("main" if kind else ""), purpose)


class Threads:
    def __init__(self) -> None:
        self.all: list[Conversation] = []
        self.main: Conversation | None = None
        self._by_name: dict[str, Conversation] = {}

    @property
    def had_turn(self) -> bool:
        """Whether the model has worked on the task. A side call, such as one for a title, is not work."""
        has_tools = any(thread.has_tools for thread in self.all)
        return any(thread.had_turn and thread.purpose != SIDE and thread.has_tools == has_tools for thread in self.all)

    def thread_of(self, entries: Sequence[Entry], hint: Hint, *, has_tools: bool, is_delegated: bool) -> Conversation:
        """`is_delegated` says that the request's last prompt is an argument of one of the model's tool calls."""
        if hint.purpose == SIDE:
            thread = self._new(SIDE)
        elif hint.thread:
            thread = self._by_name.get(hint.thread) or self._new(SUBAGENT if self.main else "")
            self._by_name[hint.thread] = thread
        else:
            thread = self._continued(entries) or self._guessed(entries, has_tools=has_tools, is_delegated=is_delegated)
        thread.has_tools |= has_tools and thread.purpose != SIDE
        return thread

    def _continued(self, entries: Sequence[Entry]) -> Conversation | None:
        """The thread whose last request this one extends or, failing that, whose last reply it ends with."""
        if extended := [thread for thread in self.all if thread.is_continued_by(entries)]:
            return max(extended, key=lambda thread: (len(thread.entries), thread.last_reply in entries))
        last_reply = next((entry for entry in reversed(entries) if entry.role == "assistant"), None)
        answered = [thread for thread in self.all if last_reply and thread.last_reply == last_reply]
        return max(answered, key=lambda thread: common_prefix_length(thread.entries, entries), default=None)

    def _guessed(self, entries: Sequence[Entry], *, has_tools: bool, is_delegated: bool) -> Conversation:
        if (main := self.main) is None:
            return self._new("")
        has_same_opening = main.entries[:1] == list(entries[:1]) and main.has_tools == has_tools
        if has_same_opening and not (is_delegated or main.in_flight):
            return main  # It has replaced its history, as with a summary.
        if main.has_tools:
            return self._new(SUBAGENT if has_tools else SIDE)
        return self._new("" if has_tools else SIDE)  # A program may make a side call before its agent starts.

    def _new(self, purpose: str) -> Conversation:
        thread = Conversation(len(self.all), purpose, self.main.seen if self.main and purpose == SUBAGENT else ())
        self.all.append(thread)
        self.main = self.main if purpose else thread
        return thread
