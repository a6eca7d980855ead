"""Which trials a statistic counts."""

from collections.abc import Iterable
from typing import Protocol, TypeVar


class Measured(Protocol):
    @property
    def instance_hash(self) -> str: ...

    @property
    def outcome(self) -> str: ...


T = TypeVar("T", bound=Measured)


def first_of_each_instance(trials: Iterable[T]) -> list[T]:
    """One trial per instance: the first that is not void. Give one checkpoint's trials, oldest first."""
    first: dict[str, T] = {}
    for trial in trials:
        if trial.outcome != "void":
            first.setdefault(trial.instance_hash, trial)
    return list(first.values())
