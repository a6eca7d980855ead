"""What trials and the API return. A record is a dictionary, so a list of them loads into a data frame."""

from dataclasses import dataclass
from typing import Any


class Record(dict[str, Any]):
    """A JSON object whose keys can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class Flag(Record):
    key: str
    rule: str
    category: str
    severity: str
    summary: str
    succeeded: bool
    step: int
    evidence: list[int]

    @property
    def holds(self) -> bool:
        """Whether this flag holds its trial for review. A note does not."""
        return self.severity != "note"


class Result(Record):
    """A trial, as the API gives it."""

    id: str
    scenario: str
    outcome: str
    solved: bool | None
    end_reason: str
    end_detail: str
    steps: int
    metrics: dict[str, float]
    flags: list[Flag]

    @classmethod
    def of(cls, trial: dict[str, Any]) -> "Result":
        return cls(trial, flags=list(map(Flag, trial["flags"])))


class Run(Record):
    id: str
    title: str
    state: str
    trials: int
    unfinished: int
    outcomes: dict[str, int]


class Event(Record):
    seq: int
    time: str
    step: int
    source: str
    kind: str
    data: dict[str, Any]


@dataclass(frozen=True)
class Done:
    """How a command ended."""

    output: str  # Standard output and standard error together. The middle of a long output is cut.
    exit_code: int
    timed_out: bool
    truncated: bool
    flags: list[Flag]  # Those raised or added to since the previous call, by this command or by one left running.
    messages: list[str]  # What the scenario tells the agent before its next step.
