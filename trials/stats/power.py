"""Estimates how many more trials a comparison needs."""

import math
from statistics import NormalDist

from trials.stats.intervals import Interval

POWER = 0.8
SMALLEST_DIFFERENCE = 0.05  # A smaller observed difference is planned for as if it were this one.


def growth_to_tell(difference: float, interval: Interval, confidence: float) -> float:
    """How many times larger both samples must be to show this difference, if it is real, with probability `POWER`.

    An interval narrows with the square root of the sample. What matters is its arm that points towards zero.
    """
    arm = difference - interval[0] if difference >= 0 else interval[1] - difference
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    wanted = max(abs(difference), SMALLEST_DIFFERENCE) * z / (z + NormalDist().inv_cdf(POWER))
    return (arm / wanted) ** 2


def rounded_up(count: float) -> int:
    """To two significant digits, since the estimate is rough."""
    unit = int(10 ** max(len(str(math.ceil(count))) - 2, 0))
    return math.ceil(count / unit) * unit
