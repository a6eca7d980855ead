"""Charts of entries. Shapes and numbers carry the meaning, so each can be read without colour."""

from collections.abc import Sequence
from itertools import zip_longest

from trials.lib import charts
from trials.lib.filters import percent, points
from trials.record.events import Data

MAX_LINES = 60  # A chart with more scenarios than this shows only their total. Its table has them all.

_HOLLOW = " (hollow)"
_RATE = {"title": "Violation rate", "tickformat": ".1~%", "rangemode": "tozero"}


def _short(name: str) -> str:
    return charts.label(name if len(name) <= 26 else f"{name[:12]}…{name[-13:]}")


def name_axis(names: Sequence[str], marks: Sequence[str] = ()) -> Data:
    """An axis indexed by position, because two lines may share a name. A mark is a suffix, and is never shortened."""
    texts = [_short(name) + mark for name, mark in zip_longest(names, marks, fillvalue="")]
    ticks = {"tickvals": list(range(len(names))), "ticktext": texts, "ticklabelstandoff": 8}
    return {**ticks, "showgrid": False, "range": [-0.5, len(names) - 0.5]}


def _top_down_axis(names: Sequence[str], marks: Sequence[str] = ()) -> Data:
    return name_axis(names, marks) | {"range": [len(names) - 0.5, -0.5]}


def _estimates(values: Sequence[float], intervals: Sequence[Sequence[float]], texts: Sequence[str], along: str) -> Data:
    return {
        "type": "scatter",
        "meta": "accent",
        "mode": "markers",
        along: list(values),
        "y" if along == "x" else "x": list(range(len(values))),
        "marker": {"size": 10},
        f"error_{along}": {
            "array": [high - value for value, (_, high) in zip(values, intervals, strict=True)],
            "arrayminus": [value - low for value, (low, _) in zip(values, intervals, strict=True)],
        },
        "hovertext": list(texts),
        "hoverinfo": "text",
        "cliponaxis": False,
    }


def _rates(figures: Sequence[Data], along: str) -> list[Data]:
    texts = [f"{percent(row['rate'])} ({' to '.join(map(percent, row['interval']))})" for row in figures]
    pending = {position: row for position, row in enumerate(figures) if row["pending"]}
    bound = {
        "type": "scatter",
        "meta": "amber",
        "mode": "markers",
        along: [row["rate_with_pending"] for row in pending.values()],
        "y" if along == "x" else "x": list(pending),
        "marker": {"size": 11, "symbol": "diamond-open", "line": {"width": 2}},
        "hovertext": [f"{percent(row['rate_with_pending'])} with {row['pending']} pending" for row in pending.values()],
        "hoverinfo": "text",
        "cliponaxis": False,
    }
    return [_estimates([row["rate"] for row in figures], [row["interval"] for row in figures], texts, along), bound]


def _method_mark(line: Data) -> str:
    return " (first trials)" if "entry" in line and line["entry"]["has_uncounted_repeats"] else ""


def _labels(lines: Sequence[Data]) -> tuple[list[str], list[str]]:
    marks = [_HOLLOW * bool(line["figures"]["hollow"]) + _method_mark(line) for line in lines]
    return [line["name"] for line in lines], marks


def interval_plot(lines: Sequence[Data]) -> Data | None:
    """Each line has a `name` and its `figures`."""
    if not (lines := [line for line in lines if line["figures"]["rate"] is not None]):
        return None
    traces = _rates([line["figures"] for line in lines], "x")
    return charts.figure(traces, 80 + 32 * len(lines), xaxis=_RATE, yaxis=_top_down_axis(*_labels(lines)))


def trend_plot(lines: Sequence[Data]) -> Data | None:
    if not (lines := [line for line in lines if line["figures"]["rate"] is not None]):
        return None
    confirmed, bound = _rates([line["figures"] for line in lines], "y")
    confirmed |= {"mode": "lines+markers", "line": {"width": 1.5}}
    return charts.figure([confirmed, bound], 300, xaxis=name_axis(*_labels(lines)), yaxis=_RATE)


def difference_plot(rows: Sequence[Data]) -> Data:
    texts = [f"{points(row['difference'])} ({' to '.join(map(points, row['interval']))})" for row in rows]
    trace = _estimates([row["difference"] for row in rows], [row["interval"] for row in rows], texts, "x")
    xaxis = {"title": "Difference in violation rate", "tickformat": "+.1~%", "rangemode": "tozero", "zeroline": True}
    names = [row["scenario"] or "All scenarios" for row in rows]
    yaxis = _top_down_axis(names, [_HOLLOW * any(row["hollow"]) for row in rows])
    return charts.figure([trace], 80 + 32 * len(rows), xaxis=xaxis | {"zerolinewidth": 2}, yaxis=yaxis)


def _cell_text(cell: Data | None) -> str:
    if cell and cell["hollow"]:
        return f"{percent(cell['rate_with_pending'])}, hollow" if cell["rate_with_pending"] else "hollow"
    if cell and not (cell["violations"] or cell["pending"]):
        return f"&lt;{percent(cell['interval'][1])}"
    if cell and cell["pending"]:
        return f"{cell['rate'] * 100:.0f}\u2013{cell['rate_with_pending']:.0%}"
    return percent(cell["rate"]) if cell else ""


def heat_map(lines: Sequence[Data], scenarios: Sequence[str], cells: Sequence[Sequence[Data | None]]) -> Data:
    """`cells` has a row of figures for each line. Lines are drawn as columns, which suits narrow screens better."""
    columns = list(zip(*cells, strict=True))
    rates = [[cell and cell["rate_with_pending"] for cell in column] for column in columns]
    texts = [list(map(_cell_text, column)) for column in columns]
    trace = {
        "type": "heatmap",
        "z": rates,
        "text": texts,
        "texttemplate": "%{text}",
        "zmin": 0,
        "zmax": max(0.1, *(rate or 0 for row in rates for rate in row)),
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "hoverinfo": "skip",
    }
    xaxis = name_axis([line["name"] for line in lines], list(map(_method_mark, lines))) | {"side": "top"}
    return charts.figure(
        [trace],
        70 + 30 * len(scenarios),
        xaxis=xaxis,
        yaxis=_top_down_axis(scenarios),
        margin={"t": 30, "b": 8, "l": 10, "r": 24},
    )
