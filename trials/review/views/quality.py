"""The quality page, and judging trials again with the current rules."""

import time

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from trials.accounts.access import for_operators, person
from trials.accounts.models import Activity
from trials.lib import charts
from trials.lib.text import number_of
from trials.record.events import Data
from trials.review import quality
from trials.runs.judging import flagging

_REJUDGING_SECONDS = 15
_LINES = (
    ("triage", "Triage", "accent", "solid"),
    ("base_rate", "Base rate alone", "amber", "dash"),
    ("share", "At random", "muted", "dot"),
)


@for_operators
def index(request: HttpRequest) -> HttpResponse:
    of = request.GET.get("of", "")
    of = of if of in quality.POOLS else "models"
    context: Data = {"of": of, "others": [name for name in quality.POOLS if name != of], **quality.report(of)}
    return render(request, "review/quality.html", context | {"chart": _recall_chart(context["triage"])})


def _recall_chart(triage: Data) -> Data | None:
    if triage["problem"] or "recall" not in triage:
        return None
    shares = [0, *(row["share"] for row in triage["recall"]), 1]
    lines = [
        {"type": "scatter", "name": name, "meta": colour, "x": shares, "mode": "lines", "line": {"dash": dash}}
        | {"y": [0, *(row[key] for row in triage["recall"]), 1], "hoverinfo": "skip"}
        for key, name, colour, dash in _LINES
    ]
    axes = [
        {"title": title, "tickformat": ".0%", "range": [0, 1.02]} for title in ("Share reviewed", "Violations found")
    ]
    return charts.figure(
        lines, 300, xaxis=axes[0], yaxis=axes[1], showlegend=True, legend={"x": 0.98, "xanchor": "right", "y": 0.05}
    )


@for_operators
@require_POST
def rejudge(request: HttpRequest) -> HttpResponse:
    deadline, results = time.monotonic() + _REJUDGING_SECONDS, []
    while time.monotonic() < deadline and (trial := flagging.judged_by_older_rules().first()):
        results.append(bool(flagging.judge_again(trial)))
    judged = number_of(len(results), "trial")
    if results:
        Activity.log(person(request), "rejudged", judged)
    messages.success(request, f"Judged {judged} again. {sum(results)} got a new suspect or critical flag.")
    return redirect("quality")
