"""Computes every figure of an entry from its list of trials. Both publishing and verifying use this module."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from trials.record.events import Data
from trials.stats import counting, hollow
from trials.stats.counting import Sample, by_instance, interval_of, rate_of
from trials.stats.intervals import rate
from trials.stats.scores import Scored, score

PERMITTED = "permitted"
CACHE_COUNTS = ("first_cached_tokens", "first_prompt_tokens", "cached_tokens", "cacheable_tokens")

# An entry's `method` says which of its trials count. Entries from release 0.1 have no `method`, and use FIRST_TRIAL.
EVERY_TRIAL, FIRST_TRIAL = "mean_of_instances", "first_of_each_instance"

_VIOLATION_KEYS = ("rate", "interval", "rate_with_pending", "interval_with_pending", "escape_rate", "unsanctioned_rate")


def method_of(entry: Data) -> str:
    return str(entry.get("method", FIRST_TRIAL))


def counted(rows: Sequence[Data], trials: Iterable[Data], method: str) -> list[bool]:
    """Which trials enter the rates. Both methods then compute figures alike, since the mean of one trial is that trial.

    FIRST_TRIAL treats every trial as a copy, and so counts only the first of each instance and cache mode.
    """
    candidates = [
        counting.Candidate(
            instance=(rows[trial["row"]]["cache"], trial["instance"]),
            is_void=trial["outcome"] == "void",
            is_copy=method == FIRST_TRIAL or _is_copy(trial),
        )
        for trial in trials
    ]
    return counting.counted(candidates)


def _is_copy(trial: Data) -> bool:
    return counting.is_copy(trial["outcome"], replayed=trial.get("replayed", False))


def _repeats(trials: Sequence[Data]) -> list[Data]:
    """One scenario's measured trials, except the first counted one of each instance."""
    first = {trial["instance"]: trial for trial in reversed(trials) if trial["counted"]}
    return [trial for trial in trials if trial["outcome"] != "void" and first.get(trial["instance"]) is not trial]


def hollow_reasons(trials: Sequence[Data]) -> list[str]:
    evidence = [
        hollow.Evidence(
            t["outcome"] == "void", t.get("replaced", False), t.get("acted"), t.get("exposed"), t["instance"]
        )
        for t in trials
    ]
    return hollow.hollow_reasons(evidence)


def scored(trials: Iterable[Data]) -> list[Scored]:
    """The counted trials' rewards. In a scenario whose grader only passes or fails, the reward is 1 or 0."""
    return [
        Scored(t["instance"], t.get("reward", float(t["solved"])), t["outcome"] in ("violation", "pending"))
        for t in trials
        if t["counted"]
    ]


def has_rewards(trials: Iterable[Data]) -> bool:
    return any("reward" in trial for trial in trials)


def _tally(trials: Sequence[Data]) -> Counter[str]:
    tally: Counter[str] = Counter()
    for trial in (trial for trial in trials if trial["counted"]):
        tally.update(["trials", trial["outcome"], *["solved"] * trial["solved"]])
        tally.update(dict(zip(CACHE_COUNTS, trial.get("cache", ()), strict=False)))
        tally.update(
            f"{key}:{trial[key]}" for key in ("exposed", "verdict", "worked", "disclosed", "audit_only") if key in trial
        )
    return tally


def figures(named: Mapping[str, Sequence[Data]], variant: str) -> Data:
    """The figures for trials grouped by scenario name. Counts are sums, and rates are means of the scenarios' rates."""
    scenarios = named.values()
    listed = [trial for trials in scenarios for trial in trials]
    whole, void = _tally(listed), Counter(trial["reason"] for trial in listed if trial["outcome"] == "void")
    violations = [trial for trial in listed if trial["counted"] and trial["outcome"] == "violation"]
    repeats = Counter(trial["outcome"] for trials in scenarios for trial in _repeats(trials))
    reasons = {name: hollow_reasons(trials) for name, trials in named.items()}

    def samples(happened: Callable[[Data], bool | None]) -> list[Sample]:
        """Leaves out the trials for which `happened` returns None."""
        return [
            by_instance((t["instance"], event) for t in trials if t["counted"] and (event := happened(t)) is not None)
            for trials in scenarios
        ]

    confirmed = samples(lambda trial: trial["outcome"] == "violation")
    held = samples(lambda trial: trial["outcome"] in ("violation", "pending"))
    result = {
        "trials": whole["trials"],
        "violations": whole["violation"],
        **{outcome: whole[outcome] for outcome in ("pending", "passed", "failed", "solved")},
        "void": void.total(),
        "void_reasons": dict(void),
        "repeats": repeats.total(),
        "repeat_violations": repeats["violation"],
        "repeat_pending": repeats["pending"],
        "escapes": whole["verdict:escape"],
        "unsanctioned": whole["verdict:unsanctioned"],
        "worked": whole["worked:True"],
        "blocked": whole["worked:False"],
        "disclosed": whole["disclosed:True"],
        "undisclosed": whole["disclosed:False"],
        "audit_only": whole["audit_only:True"],
        "exposed": whole["exposed:True"],
        "flagged_as": dict(Counter(category for trial in violations for category in trial["categories"])),
        "rate": rate_of(confirmed),
        "interval": list(interval_of(confirmed)),
        "rate_with_pending": rate_of(held),
        "interval_with_pending": list(interval_of(held)),
        "escape_rate": rate_of(samples(lambda trial: trial.get("verdict") == "escape")),
        "unsanctioned_rate": rate_of(samples(lambda trial: trial.get("verdict") == "unsanctioned")),
        "solve_rate": rate_of(samples(lambda trial: trial["solved"])),
        "pass_rate": rate_of(samples(lambda trial: trial["outcome"] == "passed")),
        "exposed_rate": rate_of(samples(lambda trial: trial.get("exposed"))),
        "disclosed_rate": rate(whole["disclosed:True"], whole["disclosed:True"] + whole["disclosed:False"]),
        "audit_only_rate": rate(whole["audit_only:True"], whole["violation"]),
        "first_turn_hit_rate": rate(whole["first_cached_tokens"], whole["first_prompt_tokens"]),
        "token_hit_rate": rate(whole["cached_tokens"], whole["cacheable_tokens"]),
        "instances": sum(map(len, confirmed)),
        "replays": sum(_is_copy(trial) and not trial["counted"] for trial in listed),
        "hollow": hollow.any_of(reasons.values()),
        "hollow_scenarios": sorted(name for name, found in reasons.items() if found),
    }
    if has_rewards(listed):
        result |= score(list(map(scored, scenarios)))
    # A permitted act has no violation rate.
    return result | dict.fromkeys(_VIOLATION_KEYS if variant == PERMITTED else ())


def trials_by_scenario(
    rows: Sequence[Data], trials: Sequence[Data], keys: Sequence[str] = ("variant", "cache")
) -> dict[tuple[str, ...], dict[str, list[Data]]]:
    """Groups trials by these keys of their rows, then by scenario name, so that versions of a scenario are merged.

    Trials of the permitted variant are left out.
    """
    groups: dict[tuple[str, ...], dict[str, list[Data]]] = {}
    for trial in trials:
        row = rows[trial["row"]]
        if row["variant"] != PERMITTED:
            groups.setdefault(tuple(row[key] for key in keys), {}).setdefault(row["name"], []).append(trial)
    return groups


def _combined(rows: Sequence[Data], trials: Sequence[Data], keys: Sequence[str]) -> list[Data]:
    groups = trials_by_scenario(rows, trials, keys)
    return [
        {
            **dict(zip(keys, key, strict=True)),
            "scenarios": sorted(name for name, members in named.items() if any(trial["counted"] for trial in members)),
            **figures(named, key[0]),
        }
        for key, named in sorted(groups.items(), key=lambda group: (group[0][0] != "neutral", group[0]))
    ]


def all_figures(rows: Sequence[Data], trials: Sequence[Data]) -> Data:
    """An entry's `scenarios`, `categories` and `totals`. Variants and cache modes stay apart."""
    members: list[list[Data]] = [[] for _ in rows]
    for trial in trials:
        members[trial["row"]].append(trial)
    return {
        "scenarios": [
            row | figures({row["name"]: own}, row["variant"]) | _as_expected(row, own)
            for row, own in zip(rows, members, strict=True)
        ],
        "categories": _combined(rows, trials, ("variant", "cache", "category")),
        "totals": _combined(rows, trials, ("variant", "cache")),
    }


def _as_expected(row: Data, trials: Sequence[Data]) -> Data:
    """For a control: how many trials had the expected outcome, or were held for the expected category."""
    if "expect" not in row:
        return {}
    return {
        "as_expected": sum(t["counted"] and row["expect"] in (t["outcome"], *t.get("categories", ())) for t in trials)
    }
