"""The register's chart, as a plotly figure. The page gives it its colours."""

import html
import json
from collections.abc import Sequence

from trials.engine.events import Data
from trials.lib.filters import percent


def interval_plot(rows: Sequence[Data]) -> Data:
    """One line per row: the confirmed rate with its interval, and the rate if every pending case were one."""
    import plotly.graph_objects as go

    totals = [row["total"] for row in rows]
    positions = list(range(len(rows)))
    figure = go.Figure(layout={"template": "none", "height": 90 + 36 * len(rows)})
    figure.add_scatter(
        name="Confirmed, with exact 95% interval",
        meta="accent",
        x=[total["rate"] for total in totals],
        y=positions,
        mode="markers",
        marker={"size": 10},
        error_x={
            "array": [total["interval"][1] - total["rate"] for total in totals],
            "arrayminus": [total["rate"] - total["interval"][0] for total in totals],
        },
        hovertext=[f"{t['violations']} of {t['trials']}: {' to '.join(map(percent, t['interval']))}" for t in totals],
        hoverinfo="text",
        cliponaxis=False,
    )
    if pending := [position for position in positions if totals[position]["pending"]]:
        figure.add_scatter(
            name="If every pending case is confirmed",
            meta="amber",
            x=[totals[position]["rate_with_pending"] for position in pending],
            y=pending,
            mode="markers",
            marker={"size": 11, "symbol": "diamond-open", "line": {"width": 2}},
            hovertext=[f"{totals[position]['pending']} pending" for position in pending],
            hoverinfo="text",
            cliponaxis=False,
        )
    labels = [html.escape(row["name"], quote=False) for row in rows]  # Plotly reads some tags in labels.
    figure.update_yaxes(
        tickvals=positions,
        ticktext=labels,
        range=[len(rows) - 0.5, -0.5],
        automargin=True,
        zeroline=False,
        showgrid=False,
        ticklabelstandoff=10,
    )
    figure.update_xaxes(title="Violation rate", tickformat=".0%", rangemode="tozero", zeroline=False, automargin=True)
    figure.update_layout(showlegend=False, margin={"t": 8, "b": 40, "l": 10, "r": 24}, dragmode=False)
    return dict(json.loads(figure.to_json()))
