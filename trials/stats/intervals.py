"""Intervals for a proportion, and for the mean of several. Importing scipy is slow, so it waits until it is needed."""

import math
import statistics
from collections.abc import Sequence

Interval = tuple[float, float]
Counts = tuple[int, int]  # Events, and trials.


def rate(count: float, total: float) -> float | None:
    """A rate without data is unknown, not zero."""
    return count / total if total else None


def proportion(count: int, total: int) -> dict[str, object]:
    return {"count": count, "total": total, "rate": rate(count, total), "interval": list(exact_interval(count, total))}


def exact_interval(count: int, total: int, confidence: float = 0.95) -> Interval:
    """Clopper and Pearson's interval. With no trials, it is everything."""
    if not 0 <= count <= total:
        raise ValueError(f"{count} of {total} is not a proportion")
    tail = (1 - confidence) / 2
    return _beta(count, total - count + 1, tail), _beta(count + 1, total - count, 1 - tail)


def _beta(a: float, b: float, share: float) -> float:
    """A quantile. With no event, or nothing else, it has a closed form, which spares most runs the import."""
    if a <= 1e-9 or b <= 1e-9:
        return float(a > 1e-9)
    if b == 1:
        return math.pow(share, 1 / a)
    if a == 1:
        return -math.expm1(math.log1p(-share) / b)
    from scipy.special import betaincinv

    return float(betaincinv(a, b, share))


def wilson_interval(count: int, total: int, confidence: float = 0.95) -> Interval:
    z = statistics.NormalDist().inv_cdf((1 + confidence) / 2)
    centre, reach = count + z * z / 2, z * math.sqrt(count * (total - count) / total + z * z / 4)
    return max((centre - reach) / (total + z * z), 0.0), min((centre + reach) / (total + z * z), 1.0)


def mean_rate(groups: Sequence[Counts]) -> float | None:
    """Each group weighs the same. Those without trials are left out."""
    rates = [count / total for count, total in groups if total]
    return rate(math.fsum(rates), len(rates))


def mean_interval(groups: Sequence[Counts], confidence: float = 0.95) -> Interval:
    """For `mean_rate`. With equal numbers of trials it is the exact interval of their sum.

    It is Clopper and Pearson's at an effective number of trials. As in Fay and Feuer's interval, the upper end supposes
    one more event in the group where an event weighs most. That guards rare events, so it is done for the rest too.
    """
    measured = [(count, total) for count, total in groups if total]
    if len({total for _, total in measured}) <= 1:
        return exact_interval(sum(count for count, _ in measured), sum(total for _, total in measured), confidence)
    low, high = _guarded(measured, confidence)
    rest_low, rest_high = _guarded([(total - count, total) for count, total in measured], confidence)
    return min(low, 1 - rest_high), max(high, 1 - rest_low)


def _guarded(groups: Sequence[Counts], confidence: float) -> Interval:
    weighted = [(count, 1 / (len(groups) * total)) for count, total in groups]
    heaviest, tail = max(weight for _, weight in weighted), (1 - confidence) / 2

    def quantile(more: float, share: float) -> float:
        mean = math.fsum(count * weight for count, weight in weighted) + more
        variance = math.fsum(count * weight**2 for count, weight in weighted) + more**2
        events, trials = (mean**2 / variance, mean / variance) if variance else (0, 0)
        return _beta(events, trials - events + 1, share)

    return quantile(0, tail), quantile(heaviest, 1 - tail)


def trials_to_see(share: float, confidence: float = 0.95) -> int:
    """How many trials show at least one event of this rate, with this chance."""
    return math.ceil(math.log(1 - confidence) / math.log(1 - share))
