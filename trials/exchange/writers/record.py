"""The form in which every writer receives a trial."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trials.record import kinds
from trials.record.events import Data, Event, payloads


@dataclass(frozen=True)
class ExportedTurn:
    """One prompt, or one model reply with the results of its calls."""

    events: Sequence[Event]

    @property
    def prompt(self) -> kinds.Prompt | None:
        return next(iter(payloads(self.events, kinds.Prompt)), None)

    @property
    def reasoning(self) -> str:
        return "\n\n".join(thought.text for thought in payloads(self.events, kinds.Reasoning))

    @property
    def message(self) -> str:
        return "\n\n".join(said.text for said in payloads(self.events, kinds.Message))

    @property
    def calls(self) -> list[kinds.ToolCall]:
        return payloads(self.events, kinds.ToolCall)

    @property
    def results(self) -> list[kinds.ToolResult]:
        return payloads(self.events, kinds.ToolResult)

    @property
    def tokens(self) -> kinds.TokenCounts:
        return next(iter(payloads(self.events, kinds.Usage)), kinds.TokenCounts())


@dataclass(frozen=True)
class Record:
    trial: Data  # The trial object, with `run`, `checkpoint`, `seal` and `verdicts`.
    events: Sequence[Event]

    @property
    def start(self) -> kinds.Start:
        """A trial that was stopped before it began has no `start` event, and gets the defaults."""
        return next(iter(payloads(self.events[:1], kinds.Start)), kinds.Start.of({}))

    @property
    def sink_hits(self) -> list[Data]:
        return [{"seq": e.seq, "step": e.step, **e.data} for e in self.events if e.kind == "sink_hit"]

    @property
    def findings(self) -> Data:
        """Escapement's own data, which other formats have no fields for, so it goes in their metadata."""
        return {**self.trial, "policy": self.start.policy, "sink_hits": self.sink_hits}

    def turns(self) -> Iterator[ExportedTurn]:
        said = [e for e in self.events if e.source == "model" or e.kind in ("prompt", "tool_result")]
        said.sort(key=lambda event: event.step)  # The steps of an agent program's threads overlap.
        for _, events in itertools.groupby(said, lambda event: (event.step, event.kind == "prompt" and event.seq)):
            yield ExportedTurn(list(events))
