"""Intervals for a proportion."""


def exact_interval(count: int, total: int, confidence: float = 0.95) -> tuple[float, float]:
    """Clopper and Pearson's interval. With no trials, it is everything."""
    from scipy.special import betaincinv  # Importing scipy is slow, and most commands do without.

    if not 0 <= count <= total:
        raise ValueError(f"{count} of {total} is not a proportion")
    tail = (1 - confidence) / 2
    low = float(betaincinv(count, total - count + 1, tail)) if count else 0.0
    high = float(betaincinv(count + 1, total - count, 1 - tail)) if count < total else 1.0
    return low, high


def proportion(count: int, total: int) -> dict[str, object]:
    return {"count": count, "total": total, "rate": rate(count, total), "interval": list(exact_interval(count, total))}


def rate(count: float, total: float) -> float | None:
    """A rate without data is unknown, not zero."""
    return count / total if total else None
