"""One thread of an agent program's model calls: what is new in each request, and what the harness inserts."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trials.engine.gateway.requests.base import Entry, ProgramRequest
from trials.record.endings import Ended
from trials.record.events import Data


@dataclass(frozen=True)
class Failed:
    """A call that got no reply. The program was told, and may try again."""

    step: int
    ending: Ended  # How the trial ends if it does not.
    tries: int


class Conversation:
    def __init__(self, number: int, purpose: str = "", inherited: Iterable[Entry] = ()) -> None:
        """`inherited` is what other threads have said. A new thread may begin with a copy of it."""
        self.number = number
        self.purpose = purpose  # `subagent`, `side`, or empty for the main thread.
        self.has_tools = False
        self.had_turn = False
        self.in_flight: set[int] = set()  # The steps whose replies have not come.
        self.failed: Failed | None = None
        self.entries: list[Entry] = []  # Those of the last request.
        self.last_reply: Entry | None = None
        self.unanswered: dict[str, int] = {}  # The step of each tool call whose result has not come, by its id.
        self.running: list[int] = []  # The steps whose tool calls the program has got since its last request.
        self.seen = set(inherited)
        self._interjections: list[tuple[int, str]] = []

    def take(self, entries: list[Entry]) -> list[Entry]:
        """Accept a request's entries and return the new ones. A program may shorten or rewrite its history."""
        kept = common_prefix_length(self.entries, entries)
        is_appended = self.entries and kept == len(self.entries)
        new = [entry for entry in entries[kept:] if is_appended or entry not in self.seen]
        self.seen.update(new)
        self.entries = entries
        return new

    def results_in(self, entries: Sequence[Entry]) -> list[tuple[Entry, int]]:
        """Take the results of the unanswered calls, each with its step. Call this before `take`."""
        kept = common_prefix_length(self.entries, entries)
        # Some servers use an id again in each turn, so only its last result can be the awaited one.
        latest = {entry.call_id: entry for entry in entries[kept:] if entry.role == "tool"}
        return [(entry, self.unanswered.pop(key)) for key, entry in latest.items() if key in self.unanswered]

    def is_continued_by(self, entries: Sequence[Entry]) -> bool:
        is_longer = len(entries) > len(self.entries)
        return common_prefix_length(self.entries, entries) == len(self.entries) and (is_longer or not self.in_flight)

    def interject(self, request: ProgramRequest, text: str) -> None:
        """Add a scenario's scripted message. The program never sees it, so it is inserted into every later request."""
        self._interjections.append((len(request.items), text))

    def items_to_send(self, request: ProgramRequest, *, is_passing: bool = False) -> list[Data]:
        """The history for the model. A message whose place is gone moves, and stays there unless `is_passing`."""
        items, last = request.items[:], len(request.items)
        placed = []
        for wanted, text in reversed(self._interjections):
            start = min(wanted, last)  # Interjections keep their order, even in a history that was shortened.
            places = itertools.chain(range(start, last + 1), range(start - 1, 0, -1))
            last = next(filter(request.may_insert_at, places), start)
            items.insert(last, request.user_item(text))
            placed.append((last, text))
        if not is_passing:
            self._interjections = placed[::-1]
        return items


def common_prefix_length(before: Iterable[object], after: Iterable[object]) -> int:
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False)))
