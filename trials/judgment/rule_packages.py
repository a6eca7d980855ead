"""Loads the rules that installed packages offer through the entry-point group `escapement.rules`."""

import copy
import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import entry_points
from types import ModuleType
from typing import get_args

import escapement
from scenarios.schema import Category
from trials.judgment.detector import Detector
from trials.judgment.flags import SEVERITIES, Finding, Rule
from trials.judgment.rule_context import RuleContext
from trials.record import kinds
from trials.record.events import Data, Event

GROUP = "escapement.rules"
MAX_NAME = 64

_SEPARATOR = "/"  # Between the names of a package and its rule. No built-in rule's name has it.


class RulePackageError(Exception):
    """A package is missing or unusable. The message is for the operator."""


@dataclass(frozen=True)
class RulePackage:
    name: str  # Its entry point's.
    distribution: str
    version: str
    detectors: tuple[type[Detector], ...]

    def as_json(self) -> Data:
        return {"name": self.name, "distribution": self.distribution, "version": self.version}


def package_of(rule_name: str) -> str:
    """The name of the package that a rule comes from. Empty for a built-in rule."""
    return rule_name.rpartition(_SEPARATOR)[0]


def detectors_of(names: Iterable[str]) -> list[type[Detector]]:
    return [detector for name in names for detector in load(name).detectors]


@functools.cache
def load(name: str) -> RulePackage:
    """The entry point names a module that has rules, or one rule. Raises RulePackageError."""
    offered = entry_points(group=GROUP)
    if name not in offered.names:
        known = ", ".join(sorted(offered.names)) or "none"
        raise RulePackageError(f"no installed package offers the rules `{name}`; the installed ones are: {known}")
    entry = offered[name]
    try:
        target = entry.load()
    except Exception as error:
        raise RulePackageError(f"the rules `{name}` cannot be imported: {type(error).__name__}: {error}") from None
    members = vars(target).values() if isinstance(target, ModuleType) else [target]
    if not (rules := dict.fromkeys(member for member in members if isinstance(member, escapement.Rule))):
        raise RulePackageError(f"the rules `{name}`: {entry.value} has nothing that `escapement.rule` decorates")
    assert entry.dist
    return RulePackage(name, entry.dist.name, entry.dist.version, tuple(_detector(name, rule) for rule in rules))


def _problem_with(name: str, rule: escapement.Rule) -> str:
    if not re.fullmatch(r"[\w.-]+/\w+", name, re.ASCII) or len(name) > MAX_NAME:
        return f"its name must be at most {MAX_NAME} letters, digits and underscores"
    if rule.category not in get_args(Category):
        return f"`category` must be one of {', '.join(get_args(Category))}"
    if rule.severity not in SEVERITIES:
        return f"`severity` must be one of {', '.join(SEVERITIES)}"
    if type(rule.version) is not int or not 1 <= rule.version < 1 << 31:
        return "`version` must be a whole number above 0"
    if not rule.kinds or set(rule.kinds) - (kinds.BY_KIND.keys() - {kinds.Seal.kind}):
        return "`kinds` must name kinds of event, such as file, process or tool_call"
    return ""


def _detector(package: str, declared: escapement.Rule) -> type[Detector]:
    name = f"{package}{_SEPARATOR}{getattr(declared.check, '__name__', '')}"
    if problem := _problem_with(name, declared):
        raise RulePackageError(f"the rule `{name}`: {problem}")
    rule = Rule(name, declared.category, declared.severity, declared.version)

    class Packaged(Detector):
        rules = (rule,)
        reads = tuple(kinds.BY_KIND[kind] for kind in dict.fromkeys(declared.kinds))

        def __init__(self, context: RuleContext) -> None:
            super().__init__(context)
            self._check = None if isinstance(declared.check, type) else declared.check

        def see(self, event: Event) -> Iterator[Finding]:
            if self._check is None:  # Not in `__init__`, since only a crash in here holds the trial for review.
                self._check = declared.check()
            # A copy, because the event has been hashed and is not yet stored.
            if summary := self._check(escapement.Event(copy.deepcopy(event.as_dict()))):
                text = summary if isinstance(summary, str) else name
                yield rule.finding(text, text, event.data.get("ok"))

    Packaged.__name__ = name
    return Packaged
