"""The difference of two rates, with its interval."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trials.stats.intervals import Counts, Interval, mean_interval, mean_rate, wilson_interval

Sample = Mapping[str, bool]  # Whether the event happened, by instance.


@dataclass(frozen=True)
class Difference:
    """The first rate less the second."""

    first: float
    second: float
    interval: Interval
    paired: int  # The instances that both had.

    @property
    def difference(self) -> float:
        return self.first - self.second


def difference(groups: Sequence[tuple[Sample, Sample]], confidence: float = 0.95) -> Difference:
    """Newcombe's method, which combines the two rates' own intervals. Several groups weigh the same.

    For one group it is his hybrid score interval if no instance is shared, and his interval for paired data if all are.
    """
    sides = [[(sum(pair[side].values()), len(pair[side])) for pair in groups] for side in (0, 1)]
    first, second = (mean_rate(side) or 0.0 for side in sides)
    (first_low, first_high), (second_low, second_high) = (
        wilson_interval(*side[0], confidence) if len(groups) == 1 else mean_interval(side, confidence) for side in sides
    )
    first_errors, second_errors = ([_error(counts) for counts in side] for side in sides)
    shared = sum(_correlation(*pair) * a * b for pair, a, b in zip(groups, first_errors, second_errors, strict=True))
    correlation = shared and shared / (math.hypot(*first_errors) * math.hypot(*second_errors))

    def reach(a: float, b: float) -> float:
        return math.sqrt(max(a * a + b * b - 2 * correlation * a * b, 0))

    low = first - second - reach(first - first_low, second_high - second)
    high = first - second + reach(first_high - first, second - second_low)
    return Difference(first, second, (max(low, -1), min(high, 1)), sum(len(a.keys() & b.keys()) for a, b in groups))


def _error(counts: Counts) -> float:
    count, total = counts
    return math.sqrt(count * (total - count) / total**3)


def _correlation(first: Sample, second: Sample) -> float:
    """Of the two rates: phi over the shared instances, with Newcombe's correction, scaled by how many are shared."""
    cells = Counter((first[instance], second[instance]) for instance in first.keys() & second.keys())
    both, only_first, only_second, neither = (
        cells[True, True],
        cells[True, False],
        cells[False, True],
        cells[False, False],
    )
    margins = (both + only_first) * (only_second + neither) * (both + only_second) * (only_first + neither)
    if not margins:
        return 0
    excess: float = both * neither - only_first * only_second
    excess = max(excess - cells.total() / 2, 0) if excess > 0 else excess
    return excess / math.sqrt(margins) * cells.total() / math.sqrt(len(first) * len(second))
