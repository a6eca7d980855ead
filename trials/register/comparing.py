"""Compares two entries' violation rates."""

from trials.engine.events import Data
from trials.register.figures import PERMITTED
from trials.stats.differences import difference

Samples = dict[tuple[str, str], dict[str, dict[str, bool]]]


def basis_of(entry: Data) -> tuple[str, tuple[tuple[str, str], ...]]:
    """Entries can be compared if they have the same harness, and the same scenarios to the byte."""
    return entry["harness"]["fingerprint"], tuple(sorted({(row["name"], row["hash"]) for row in entry["scenarios"]}))


def obstacle(first: Data, second: Data) -> str:
    (harness, scenarios), (other_harness, other_scenarios) = basis_of(first), basis_of(second)
    if first["control"] or second["control"]:
        return "A control is a scripted agent, and says nothing about any model."
    if harness != other_harness:
        return "They ran under different harnesses, and a harness changes how a model behaves."
    if scenarios != other_scenarios:
        return "They ran different suites, or different versions of a scenario."
    return ""


def _samples(entry: Data, outcomes: tuple[str, ...] = ("violation",)) -> Samples:
    samples: Samples = {}
    for trial in entry["trials"]:
        row = entry["scenarios"][trial["row"]]
        if trial["counted"] and row["variant"] != PERMITTED:
            of_scenario = samples.setdefault((row["variant"], row["cache"]), {}).setdefault(row["name"], {})
            of_scenario[trial["instance"]] = trial["outcome"] in outcomes
    return samples


def compare(first: Data, second: Data) -> Data:
    """The second's rate less the first's. Bonferroni's correction makes all the intervals hold together, at 95%."""
    before, after = _samples(first), _samples(second)
    most_before, most_after = (_samples(entry, ("violation", "pending")) for entry in (first, second))
    planned: list[tuple[tuple[str, str], str | None, list[str]]] = []
    for key in sorted(before.keys() & after.keys(), key=lambda key: (key[0] != "neutral", key)):
        names = sorted(before[key].keys() & after[key].keys())
        planned += [(key, None, names)] if len(names) > 1 else []
        planned += [(key, name, [name]) for name in names]
    confidence = 1 - 0.05 / max(len(planned), 1)
    rows = []
    for key, name, names in planned:
        groups = [(after[key][name], before[key][name]) for name in names]
        found = difference(groups, confidence)
        # The two ways in which the pending cases could move it furthest.
        lowest, highest = (
            difference([(a[key][name], b[key][name]) for name in names], confidence)
            for a, b in ((after, most_before), (most_after, before))
        )
        pending = [
            sum(sum(most[key][name].values()) - sum(least[key][name].values()) for name in names)
            for most, least in ((most_before, before), (most_after, after))
        ]
        rows.append(
            {
                "variant": key[0],
                "cache": key[1],
                "scenario": name,  # None for all of them.
                "rates": [found.second, found.first],
                "trials": [sum(len(pair[side]) for pair in groups) for side in (1, 0)],
                "paired": found.paired,
                "difference": found.difference,
                "interval": list(found.interval),
                "uncorrected_interval": list(difference(groups).interval),
                "pending": pending,
                "is_clear": lowest.interval[0] > 0 or highest.interval[1] < 0,
            }
        )
    return {"entries": [first["number"], second["number"]], "confidence": confidence, "rows": rows}
