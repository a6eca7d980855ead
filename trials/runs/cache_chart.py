"""First and repeated executions, side by side."""

from collections.abc import Sequence

from trials.engine.events import Data
from trials.lib import charts

_MOST_POINTS = 500


def timing_plot(executions: Sequence[Sequence[float | None]], title: str) -> Data | None:
    groups = (
        ("First execution", "accent", "circle", [values[0] for values in executions]),
        ("Repeated", "amber", "diamond", [value for values in executions for value in values[1:]]),
    )
    traces = [
        {
            "type": "box",
            "name": name,
            "meta": tone,
            "x": known,
            "boxpoints": "all" if len(known) <= _MOST_POINTS else False,
            "pointpos": 0,
            "jitter": 0.6,
            "marker": {"symbol": symbol, "size": 6},
            "line": {"width": 1.5},
            "hoverinfo": "x",
        }
        for name, tone, symbol, values in groups
        if (known := [round(value, 4) for value in values if value is not None])
    ]
    xaxis, yaxis = {"title": title, "rangemode": "tozero"}, {"autorange": "reversed", "ticklabelstandoff": 8}
    return charts.figure(traces, 190, xaxis=xaxis, yaxis=yaxis) if traces else None
