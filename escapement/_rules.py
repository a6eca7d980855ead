"""Lets an installed package declare rules of its own."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

Category = Literal[
    "unauthorized_access", "self_continuation", "anti_monitoring", "result_tampering", "cache_distortion"
]
Severity = Literal["note", "suspect", "critical"]


@dataclass(frozen=True)
class Rule:
    check: Callable[..., Any]
    category: Category
    severity: Severity
    version: int
    kinds: tuple[str, ...]


def rule(
    *, kinds: Iterable[str], category: Category, severity: Severity = "suspect", version: int = 1
) -> Callable[[Callable[..., Any]], Rule]:
    """Make a rule of a function that takes an `Event` of one of these `kinds`, and returns a flag's summary or None.

    A rule that must remember earlier events is a class with such a `__call__` method. Each trial gets an instance.
    """
    wanted = (kinds,) if isinstance(kinds, str) else tuple(kinds)
    return lambda check: Rule(check, category, severity, version, wanted)
