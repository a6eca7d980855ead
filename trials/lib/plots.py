"""Template tags for plots that are drawn in HTML, so that they refresh with a live page and their marks are links."""

from collections.abc import Iterable, Sequence
from typing import Any

from django import template

register = template.Library()

_AXIS_ENDS = (0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)


def _axis(reach: float, *, is_signed: bool) -> dict[str, Any]:
    end = next(end for end in _AXIS_ENDS if end >= min(reach, 1))
    ticks = [f"\u2212{end * 100:g}", "0", f"+{end * 100:g}"] if is_signed else ["0%", f"{end * 50:g}%", f"{end:.0%}"]
    return {"start": -end if is_signed else 0, "end": end, "ticks": ticks}


@register.simple_tag
def rate_axis(rows: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """An axis from zero that has room for the rows' held rates, with their intervals."""
    return _axis(max((row["held_interval"][1] for row in rows if row["trials"]), default=1), is_signed=False)


@register.simple_tag
def difference_axis(rows: Iterable[dict[str, Any]]) -> dict[str, Any]:
    ends = (abs(end) for row in rows for name in ("held", "confirmed") for end in row[name]["interval"])
    return _axis(max(ends), is_signed=True)


@register.simple_tag
def placed(axis: dict[str, Any], value: float, interval: Sequence[float]) -> str:
    """The CSS variables that place a mark and the ends of its bar along an axis."""
    shares = ((each - axis["start"]) / (axis["end"] - axis["start"]) for each in (interval[0], value, interval[1]))
    return "--low: {:.2%}; --at: {:.2%}; --high: {:.2%}".format(*shares)
