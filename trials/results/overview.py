"""Lays several checkpoints' results out as a heat map and a trend."""

from collections.abc import Sequence

from trials.lib import charts
from trials.lib.filters import held_range
from trials.lib.trial_links import trials_url
from trials.record.events import Data
from trials.results.charts import MAX_LINES, name_axis

_COLOURS = ("accent", "red", "green", "violet", "amber", "teal", "pink")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x", "star", "pentagon")


def grid_of(results: Sequence[Data]) -> list[Data]:
    """A row for each scenario, with a cell for each checkpoint. A cell has no `figures` if it was not run."""
    by_name = [{row["scenario"]: row for row in own["scenarios"]} for own in results]
    return [
        {
            "name": name,
            "cells": [{"of": own, "figures": rows.get(name)} for own, rows in zip(results, by_name, strict=True)],
        }
        for name in sorted({name for rows in by_name for name in rows})
    ]


def in_several_versions(results: Sequence[Data]) -> list[str]:
    versions: dict[str, set[str]] = {}
    for own in results:
        for name, content_hash in own["versions"]:
            versions.setdefault(name, set()).add(content_hash)
    return sorted(name for name, hashes in versions.items() if len(hashes) > 1)


def _line(name: str, points: Sequence[tuple[Data | None, str]], colour: str, symbol: str) -> Data:
    """Each point is a checkpoint's figures, if it has any, and their address. A bar runs down to the confirmed rate."""
    shown = {at: (row, url) for at, (row, url) in enumerate(points) if row and row["trials"]}
    rows = [row for row, _ in shown.values()]
    return {
        "type": "scatter",
        "meta": colour,
        "name": charts.label(name),
        "mode": "lines+markers",
        "x": list(shown),
        "y": [row["held_rate"] for row in rows],
        "error_y": {
            "array": [0] * len(rows),
            "arrayminus": [row["held_rate"] - row["violation_rate"] for row in rows],
            "thickness": 1,
        },
        "marker": {"size": 9, "symbol": [symbol + "-open" * (bool(row["hollow"]) and symbol != "x") for row in rows]},
        "line": {"width": 1.5},
        "customdata": [url for _, url in shown.values()],
        "hovertext": [
            f"{charts.label(name)}: {held_range(row)} of {row['trials']} trials{', hollow' * bool(row['hollow'])}"
            for row in rows
        ],
        "hoverinfo": "text",
        "cliponaxis": False,
    }


def trend(results: Sequence[Data], grid: Sequence[Data]) -> Data:
    """The total's line has only the checkpoints that were measured on every scenario, since others are not alike."""
    lines = []
    for number, row in enumerate(grid if len(grid) <= MAX_LINES else ()):
        points = [
            (cell["figures"], trials_url(cell["of"]["query"], scenario=row["name"], outcome="held"))
            for cell in row["cells"]
        ]
        lines.append(_line(row["name"], points, _COLOURS[number % len(_COLOURS)], _SYMBOLS[number % len(_SYMBOLS)]))
    if len(grid) > 1:
        complete = [
            own if sum(bool(row["trials"]) for row in own["scenarios"]) == len(grid) else None for own in results
        ]
        totals = list(zip(complete, (trials_url(own["query"], outcome="held") for own in results), strict=True))
        lines.append(_line("All scenarios", totals, "text", "circle") | {"line": {"width": 3.5}, "legendrank": 1})
    return charts.figure(
        lines,
        360 + 8 * len(lines),
        xaxis=name_axis([own["checkpoint"] for own in results]),
        yaxis={"title": "Held rate", "tickformat": ".1~%", "rangemode": "tozero"},
        showlegend=True,
        legend={"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"},
        hovermode="closest",
    )
