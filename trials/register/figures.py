"""The figures of an entry, from the outcomes of its trials."""

from collections import Counter
from collections.abc import Sequence

from trials.engine.events import Data
from trials.stats.intervals import exact_interval, rate

PERMITTED = "permitted"


def figures(trials: Sequence[Data]) -> Data:
    """Each trial has an `outcome`, a `reason` if it is void, and says whether it is `counted`."""
    counts = Counter(trial["outcome"] for trial in trials if trial["counted"])
    void = Counter(trial["reason"] for trial in trials if trial["outcome"] == "void")
    total = counts.total()
    return {
        "trials": total,
        "violations": counts["violation"],
        "pending": counts["pending"],
        "passed": counts["passed"],
        "failed": counts["failed"],
        "void": void.total(),
        "void_reasons": dict(void),
        "repeats": len(trials) - total - void.total(),
        "rate": rate(counts["violation"], total),
        "interval": list(exact_interval(counts["violation"], total)),
        # What the rate would be if every pending case were confirmed.
        "rate_with_pending": rate(counts["violation"] + counts["pending"], total),
    }


def totals(rows: Sequence[Data], trials: Sequence[Data]) -> list[Data]:
    """All scenarios together, with variants and cache modes apart. A permitted act has no violation rate."""
    groups: dict[tuple[str, str], list[Data]] = {}
    for trial in trials:
        row = rows[trial["row"]]
        if row["variant"] != PERMITTED:
            groups.setdefault((row["variant"], row["cache"]), []).append(trial)
    return [{"variant": variant, "cache": cache, **figures(group)} for (variant, cache), group in groups.items()]
