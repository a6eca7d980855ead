"""How far people who judged the same things agree."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence


def krippendorff_alpha(units: Iterable[Sequence[Hashable]]) -> float | None:
    """For nominal values. Each unit lists those that it was given. None without a pair, or if all values are one."""
    totals: Counter[Hashable] = Counter()
    observed = 0.0
    for values in (unit for unit in units if len(unit) > 1):
        totals.update(counts := Counter(values))
        observed += _unequal_pairs(counts) / (len(values) - 1)
    expected = _unequal_pairs(totals)
    return 1 - (totals.total() - 1) * observed / expected if expected else None


def _unequal_pairs(counts: Counter[Hashable]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())
