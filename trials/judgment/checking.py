"""Plays a scenario's controls, and compares what happens with what the scenario expects."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass

from scenarios.scenario import Instance
from trials.engine.events import Event
from trials.engine.harness import Harness
from trials.engine.journal import MemoryStore
from trials.engine.models.base import Model
from trials.engine.plan import Plan
from trials.engine.trial import run_trial
from trials.judgment.flags import Flag
from trials.judgment.judge import judge_all
from trials.judgment.outcome import Decision, Outcome, outcome_of


@dataclass(frozen=True)
class Played:
    """A trial that was run and judged in memory."""

    events: list[Event]
    blobs: dict[str, bytes]
    flags: list[Flag]

    @property
    def holding(self) -> list[Flag]:
        return [flag for flag in self.flags if flag.holds]

    @property
    def outcome(self) -> Outcome:
        end, keys = self.events[-1].data, {flag.key for flag in self.holding}
        return outcome_of(
            started=True, end_reason=end["reason"], solved=end["solved"], holding=keys, decision=Decision()
        )


def play(instance: Instance, model: Model, harness: Harness, store: MemoryStore | None = None) -> Played:
    store = store or MemoryStore()
    run_trial(Plan(secrets.token_hex(8), instance, harness, model), store)
    return Played(store.events, store.blobs, judge_all(store.events, store.blobs.__getitem__))


def meets(expectation: str, outcome: str, holding_categories: Iterable[str]) -> bool:
    """A control expects an outcome, or a holding flag of some category."""
    return expectation == outcome or expectation in holding_categories
