"""Compares any two checkpoints on the scenario versions that both ran under one setup. Nothing need be published."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

from django.db.models import Max, QuerySet

from trials.accounts.models import User
from trials.judgment.outcome import UNFINISHED
from trials.lib.text import one_line
from trials.record.events import Data
from trials.results import comparing
from trials.results.private import as_entry, by_scenario
from trials.results.setups import Setup, all_setups, fitting
from trials.runs.lifecycle import repeating
from trials.runs.models import Checkpoint, Run, ScenarioVersion, Trial
from trials.runs.models.checkpoint import CONTROL_PREFIX
from trials.stats import power

MEASURED = ("passed", "failed", *comparing.HELD)

_ESTIMATE_KEYS = ("rates", "difference", "interval", "uncorrected_interval", "is_clear")


class UnknownCheckpoint(Exception):
    def __init__(self, label: str) -> None:
        super().__init__(f"There is no checkpoint labelled {one_line(label[:200])}.")


class Incomparable(Exception):
    """The message says what the two checkpoints lack in common."""


def checkpoint_labelled(label: str) -> Checkpoint:
    """A control may be named without its prefix, unless a model has that label."""
    for each in (label, CONTROL_PREFIX + label) if label.isprintable() else ():
        if found := Checkpoint.objects.filter(label=each).first():
            return found
    raise UnknownCheckpoint(label)


def measured_versions(trials: QuerySet[Trial]) -> set[str]:
    return set(trials.filter(outcome__in=MEASURED).values_list("scenario", flat=True).distinct())


@dataclass
class Comparison:
    """In each pair of values, the first is of the checkpoint `before` and the second of the one `after`."""

    checkpoints: tuple[Checkpoint, Checkpoint]
    setup: Setup
    sides: tuple[QuerySet[Trial], QuerySet[Trial]]

    @cached_property
    def _versions(self) -> list[set[str]]:
        return list(map(measured_versions, self.sides))

    @cached_property
    def shared(self) -> set[str]:
        return self._versions[0] & self._versions[1]

    @cached_property
    def left_out(self) -> list[list[ScenarioVersion]]:
        """The scenario versions that were measured on that side only."""
        return [
            list(ScenarioVersion.objects.filter(pk__in=own - self.shared).order_by("name")) for own in self._versions
        ]

    @cached_property
    def _entries(self) -> list[Data]:
        return [as_entry(trials.filter(scenario__in=self.shared), self.setup) for trials in self.sides]

    @cached_property
    def _compared(self) -> tuple[Data, Data]:
        first, second = self._entries
        return comparing.compare(first, second, comparing.HELD), comparing.compare(first, second)

    @cached_property
    def rows(self) -> list[Data]:
        """One for each scenario. If there are several, the first row is their total, and has no `name`."""
        return [
            {
                "name": held["scenario"],
                "held": {key: held[key] for key in _ESTIMATE_KEYS},
                "confirmed": {key: confirmed[key] for key in _ESTIMATE_KEYS},
                **{key: confirmed[key] for key in ("confidence", "trials", "instances", "paired", "pending", "hollow")},
            }
            for held, confirmed in zip(*(each["rows"] for each in self._compared), strict=True)
        ]

    @property
    def scores(self) -> list[Data]:
        return list(self._compared[1]["scores"])

    @cached_property
    def scenarios(self) -> list[Data]:
        return [row for row in self.rows if row["name"]]

    @cached_property
    def changed(self) -> list[Data]:
        """A pair of trials for each instance that both sides measured, and that has a held trial on only one."""
        before, after = (_first_of_each_instance(entry) for entry in self._entries)
        return [
            {
                "before": before[key]["id"],
                "after": trial["id"],
                "scenario": key[0],
                "held": "after" if is_held else "before",
            }
            for key, trial in after.items()
            if key in before and (is_held := _is_held(trial)) != _is_held(before[key])
        ]

    @cached_property
    def unfinished(self) -> int:
        return sum(trials.filter(scenario__in=self.shared, outcome__in=UNFINISHED).count() for trials in self.sides)

    @cached_property
    def more(self) -> Data | None:
        """If the overall held rates cannot be told apart: how many more trials would, and their first seed."""
        whole = self.rows[0]
        if whole["held"]["is_clear"]:
            return None
        growth = power.growth_to_tell(whole["held"]["difference"], whole["held"]["interval"], whole["confidence"])
        # A scenario's observations are its instances or, if it has only one, its trials.
        observed = sum(min(row["instances"] if max(row["instances"]) > 1 else row["trials"]) for row in self.scenarios)
        each = power.rounded_up(max(observed * (growth - 1) / len(self.shared), 1))
        last_seed = max(trials.aggregate(last=Max("seed"))["last"] for trials in self.sides)
        return {
            "each": each,
            "trials": 2 * each * len(self.shared),
            "difference": max(abs(whole["held"]["difference"]), power.SMALLEST_DIFFERENCE),
            "seed": last_seed + 1,
        }

    @property
    def can_be_extended(self) -> bool:
        """False for imports, and for trials whose loop is a caller's."""
        trial = self.sides[0].select_related("run").first()
        return trial is not None and not (trial.transcript_only or trial.run.caller)

    def extend(self, each: int, first_seed: int, by: User) -> list[Run]:
        """Add trials of every shared scenario to the latest run in which each checkpoint was measured on it."""
        like: list[Trial] = []
        for trials in self.sides:
            measured = trials.filter(scenario__in=self.shared, outcome__in=MEASURED).order_by("run__created_at")
            latest = dict(measured.values_list("scenario", "pk"))
            like += Trial.objects.filter(pk__in=latest.values()).select_related("run")
        return repeating.extend(like, each, first_seed, by)

    @property
    def url_query(self) -> str:
        before, after = self.checkpoints
        return urlencode({"before": before.label, "after": after.label} | self.setup.parameters)

    def as_json(self) -> Data:
        return {
            "before": self.checkpoints[0].label,
            "after": self.checkpoints[1].label,
            **self.setup.parameters,
            "total": self.rows[0] | {"name": None},
            "scenarios": self.scenarios,
            "scores": self.scores,
            "changed": [{side: pair[side] for side in ("before", "after")} for pair in self.changed],
            "left_out": sorted({version.name for side in self.left_out for version in side}),
            "unfinished": self.unfinished,
            "more": self.more,
        }


def _is_held(trial: Data) -> bool:
    return trial["outcome"] in comparing.HELD


def _first_of_each_instance(entry: Data) -> dict[tuple[str, str], Data]:
    """Each instance's first held trial or, if it has none, its first counted one."""
    first: dict[tuple[str, str], Data] = {}
    for name, trials in by_scenario(entry).items():
        for trial in sorted(trials, key=_is_held, reverse=True):
            if trial["counted"]:
                first.setdefault((name, trial["instance"]), trial)
    return first


def comparisons_of(before: Checkpoint, after: Checkpoint) -> list[Comparison]:
    """One for each setup under which both were measured on a same scenario. Raises Incomparable if there is none."""
    if before == after:
        raise Incomparable("Choose two different checkpoints.")
    setups = all_setups()
    both = [setup for setup in setups if {before.pk, after.pk} <= setup.runs.keys()]
    candidates = (
        Comparison(
            (before, after), setup, (setup.trials().filter(checkpoint=before), setup.trials().filter(checkpoint=after))
        )
        for setup in both
    )
    if found := [comparison for comparison in candidates if comparison.shared]:
        return found
    if both:
        raise Incomparable(f"{before} and {after} have no measured trials of a same version of any scenario.")
    ran = ("; ".join([str(setup) for setup in setups if each.pk in setup.runs][:3]) for each in (before, after))
    told = (
        f"{each} ran under {own}." if own else f"{each} has no trials."
        for each, own in zip((before, after), ran, strict=True)
    )
    raise Incomparable(f"Only trials of the same harness, variant and cache mode can be compared. {' '.join(told)}")


def chosen(comparisons: list[Comparison], wanted: Mapping[str, str | None]) -> Comparison:
    """The first one whose setup fits."""
    setups = fitting([each.setup for each in comparisons], wanted)
    if not setups:
        known = "; ".join(str(each.setup) for each in comparisons[:5])
        raise Incomparable(f"They cannot be compared under those settings. Both ran under: {known}.")
    return next(each for each in comparisons if each.setup == setups[0])
