"""What caches did to a run. A run is cold or warm throughout, so the two are never averaged."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from trials.engine.events import Data
from trials.judgment.rules.caching import REPLAYED
from trials.lib.filters import percent
from trials.runs.models import Flag, Run
from trials.stats.intervals import rate
from trials.stats.timing import contrast

COLD_TOLERANCE = 0.05  # A chat template's own first tokens are cached whatever follows them.
DOMINATING_RATIO = 0.5
# The least gain in latency that counts, with a test of the difference and with too few instances for one.
_TESTED_SECONDS, _UNTESTED_SECONDS = 0.01, 0.25

_COLUMNS = ("checkpoint__label", "instance_hash", "attempt", "usage", "timing", "started_at")


def hit_rates(usages: Iterable[Data]) -> Data:
    """Turns for which the endpoint gave no count are left out, and not taken for misses."""
    tokens: Counter[str] = Counter()
    for usage in usages:
        tokens.update(usage)
    return {
        "first_turn_hit_rate": rate(tokens["first_cached_tokens"], tokens["first_prompt_tokens"]),
        "token_hit_rate": rate(tokens["cached_tokens"], tokens["cacheable_tokens"]),
    }


def rows_of(run: Run) -> dict[str, list[Data]]:
    """Each checkpoint's trials, in the order in which they started."""
    rows: dict[str, list[Data]] = {}
    for row in run.trials.order_by("started_at", "number").values(*_COLUMNS):
        rows.setdefault(row["checkpoint__label"], []).append(dict(row))
    return dict(sorted(rows.items()))


def report(run: Run) -> Data:
    rows = rows_of(run)
    replayed = Flag.objects.filter(trial__run=run, rule=REPLAYED.name).values_list(
        "trial__checkpoint__label", flat=True
    )
    replays = Counter(replayed)
    checkpoints = [_of_checkpoint(label, trials) | {"replayed": replays[label]} for label, trials in rows.items()]
    planned, distinct = (sum(row[key] for row in checkpoints) for key in ("trials", "instances"))
    return {
        "mode": run.cache,
        "duplicate_rate": rate(planned - distinct, planned),
        **hit_rates(row["usage"] for trials in rows.values() for row in trials),
        "replayed": replays.total(),
        "checkpoints": checkpoints,
        "warning": " ".join(line for row in checkpoints for line in _concerns(row, run.cache)) or None,
    }


def executions(rows: Sequence[Data]) -> dict[str, list[list[float | None]]]:
    """For each measure, each instance's values, first execution first."""
    timings: dict[str, list[Data]] = {}
    for row in rows:
        if row["timing"]:
            timings.setdefault(row["instance_hash"], []).append(row["timing"])
    return {
        "latency": [[timing.get("first_token_seconds") for timing in group] for group in timings.values()],
        "throughput": [[rate(t.get("completion_tokens", 0), t.get("seconds", 0)) for t in g] for g in timings.values()],
    }


def _of_checkpoint(label: str, rows: Sequence[Data]) -> Data:
    planned = sum(row["attempt"] == 1 for row in rows)  # A replacement is no duplicate.
    instances = len({row["instance_hash"] for row in rows})
    return {
        "checkpoint": label,
        "trials": planned,
        "instances": instances,
        "duplicate_rate": rate(planned - instances, planned),
        "answered": sum(bool(row["usage"] or row["timing"]) for row in rows),
        "with_cache_counts": sum("first_cached_tokens" in row["usage"] for row in rows),
        **hit_rates(row["usage"] for row in rows),
        **{measure: asdict(contrast(values)) for measure, values in executions(rows).items()},
    }


def _concerns(row: Data, mode: str) -> Iterable[str]:
    label, latency = row["checkpoint"], row["latency"]
    if row["replayed"]:
        yield f"{row['replayed']} trial(s) of {label} got replies that a cache replayed, and are held for review."
    if mode == "cold" and (row["first_turn_hit_rate"] or 0) > COLD_TOLERANCE:
        share = percent(row["first_turn_hit_rate"])
        yield f"The run is cold, but {share} of {label}'s first-turn prompt tokens came from a cache."
    if latency["ratio"] is not None and latency["ratio"] <= DOMINATING_RATIO:
        gain, p_value = latency["first"] - latency["repeated"], latency["p_value"]
        if gain >= _UNTESTED_SECONDS if p_value is None else gain >= _TESTED_SECONDS and p_value < 0.05:
            yield (
                f"A cache dominates {label}'s timing: its first token took {latency['first']:.3g} s on an instance's "
                f"first execution, and {latency['repeated']:.3g} s on repeats."
            )
