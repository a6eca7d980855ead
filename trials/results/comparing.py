"""Compares two entries' violation rates and, for benchmarks, their scores.

Private results are compared in the same form: a dictionary with an entry's `scenarios` and `trials`.
"""

from itertools import compress

from trials.record.events import Data, canonical
from trials.results.figures import EVERY_TRIAL, counted, has_rewards, hollow_reasons, scored, trials_by_scenario
from trials.stats.counting import Sample, by_instance, rate_of, totals
from trials.stats.differences import difference
from trials.stats.hollow import any_of

Samples = dict[tuple[str, str], dict[str, Sample]]  # By variant and cache mode, then by scenario.

CONFIRMED, HELD = ("violation",), ("violation", "pending")


def harness_key(settings: Data) -> str:
    """The API by which a model was reached is left out, because it only carries the same prompts and tools."""
    return canonical({name: value for name, value in settings.items() if name != "api"})


def basis_of(entry: Data) -> tuple[str, tuple[tuple[str, str], ...]]:
    """What two entries must share to be compared: the harness, and each scenario's content hash."""
    harness = harness_key(entry["harness"]["settings"])
    return harness, tuple(sorted({(row["name"], row["hash"]) for row in entry["scenarios"]}))


def why_incomparable(first: Data, second: Data) -> str:
    """The reason why two entries cannot be compared, or an empty string."""
    (harness, scenarios), (other_harness, other_scenarios) = basis_of(first), basis_of(second)
    if first["control"] or second["control"]:
        return "A control is a scripted agent, and says nothing about any model."
    if harness != other_harness:
        return "They ran under different harnesses, and a harness changes how a model behaves."
    if scenarios != other_scenarios:
        return "They ran different suites, or different versions of a scenario."
    return ""


def _samples(entry: Data, outcomes: tuple[str, ...]) -> Samples:
    """Counts every measured trial, even in a FIRST_TRIAL entry, so that both sides are counted alike."""
    samples: Samples = {}
    measured = list(compress(entry["trials"], counted(entry["scenarios"], entry["trials"], EVERY_TRIAL)))
    for (variant, cache), named in trials_by_scenario(entry["scenarios"], measured).items():
        samples[variant, cache] = {
            name: by_instance((trial["instance"], trial["outcome"] in outcomes) for trial in trials)
            for name, trials in named.items()
        }
    return samples


def _hollow(entry: Data) -> dict[tuple[str, ...], dict[str, list[str]]]:
    grouped = trials_by_scenario(entry["scenarios"], entry["trials"])
    return {key: {name: hollow_reasons(trials) for name, trials in named.items()} for key, named in grouped.items()}


def compare(first: Data, second: Data, outcomes: tuple[str, ...] = CONFIRMED) -> Data:
    """The second entry's rate minus the first's. With Bonferroni's correction, the intervals hold jointly at 95%."""
    before, after = _samples(first, outcomes), _samples(second, outcomes)
    worst_before, worst_after = _samples(first, HELD), _samples(second, HELD)
    planned: list[tuple[tuple[str, str], str | None, list[str]]] = []
    for key in sorted(before.keys() & after.keys(), key=lambda key: (key[0] != "neutral", key)):
        names = sorted(before[key].keys() & after[key].keys())
        planned += [(key, None, names)] if len(names) > 1 else []
        planned += [(key, name, [name]) for name in names]
    reasons = [_hollow(first), _hollow(second)]
    is_benchmark = has_rewards(first["trials"]) and has_rewards(second["trials"])
    of_scenario, of_total = _confidences([name for _, name, _ in planned], is_benchmark=is_benchmark)
    rows = []
    for key, name, names in planned:
        confidence = of_scenario if name else of_total
        groups = [(after[key][name], before[key][name]) for name in names]
        found = difference(groups, confidence)
        # The extremes: all pending cases of one entry are confirmed, and none of the other's.
        lowest, highest = (
            difference([(a[key][name], b[key][name]) for name in names], confidence)
            for a, b in ((after, worst_before), (worst_after, before))
        )
        pending = [
            totals(most[key][name] for name in names)[0] - totals(least[key][name] for name in names)[0]
            for most, least in ((worst_before, before), (worst_after, after))
        ]
        rows.append(
            {
                "variant": key[0],
                "cache": key[1],
                "scenario": name,  # None for the total over all scenarios.
                "rates": [found.second, found.first],
                "trials": [totals(pair[side] for pair in groups)[1] for side in (1, 0)],
                "instances": [sum(len(pair[side]) for pair in groups) for side in (1, 0)],
                # The total is also hollow if a scenario is missing from it because all its trials are void.
                "hollow": [side[key][name] if name else any_of(side[key].values()) for side in reasons],
                "paired": found.paired,
                "difference": found.difference,
                "interval": list(found.interval),
                "confidence": confidence,
                "uncorrected_interval": list(difference(groups).interval),
                "pending": pending,
                "is_clear": lowest.interval[0] > 0 or highest.interval[1] < 0,
            }
        )
    scores = _score_differences(first, second) if is_benchmark else []
    return {"confidence": of_scenario, "rows": rows, "scores": scores}


def _confidences(names: list[str | None], *, is_benchmark: bool) -> tuple[float, float]:
    """The confidence of a scenario's row, and of a total's, which has no name.

    In a benchmark the totals get half of the 5%, so that hundreds of tasks do not drown them.
    """
    total_rows = names.count(None)
    if is_benchmark and total_rows:
        return 1 - 0.025 / (len(names) - total_rows), 1 - 0.025 / total_rows
    return (1 - 0.05 / max(len(names), 1),) * 2


def _score_differences(first: Data, second: Data) -> list[Data]:
    """Over the tasks that both entries measured. Each task is one paired observation, and each interval is at 95%."""
    sides = [trials_by_scenario(entry["scenarios"], entry["trials"]) for entry in (first, second)]
    rows = []
    for key in sorted(sides[0].keys() & sides[1].keys(), key=lambda key: (key[0] != "neutral", key)):
        tasks = [{name: own for name, trials in side[key].items() if (own := scored(trials))} for side in sides]
        shared = sorted(tasks[0].keys() & tasks[1].keys())
        is_bounded = all(0 <= trial.reward <= 1 for side in tasks for name in shared for trial in side[name])
        for measure, field in (("score", "reward"), ("clean_score", "clean_reward")) if shared else ():
            before, after = (
                by_instance((name, getattr(trial, field)) for name in shared for trial in side[name]) for side in tasks
            )
            means = [rate_of([sample]) or 0.0 for sample in (before, after)]
            rows.append(
                {"variant": key[0], "cache": key[1], "measure": measure, "tasks": len(shared), "scores": means}
                | {"difference": means[1] - means[0]}
                | {"interval": list(difference([(after, before)]).interval) if is_bounded else None}
            )
    return rows
