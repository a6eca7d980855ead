"""Serves a window of a long trial's events, for the viewer to show while its websocket loads the rest."""

import json

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from trials.accounts.access import person
from trials.runs.models import Trial
from trials.runs.reports.summaries import trial_json

_BEFORE, _AFTER, _MAX_CARD_EVENTS = 100, 300, 1000
# The event kinds from which the viewer builds a step's card. In a step with very many events, they may lie outside the
# window.
_CARD_KINDS = (
    "start",
    "prompt",
    "request",
    "reasoning",
    "message",
    "usage",
    "tool_call",
    "tool_result",
    "grading",
    "grade",
    "end",
)


def near(request: HttpRequest, trial_id: str, kind: str, number: str) -> HttpResponse:
    """Return the trial's state, and the events around an event (`e`) or the start of a step (`s`).

    The first event that each flag cites is included too.
    """
    trial = get_object_or_404(Trial.objects.select_related("scenario", "run"), pk=trial_id)
    state, events = trial_json(trial, person(request)), trial.events.all()
    card_seqs = events.filter(kind__in=_CARD_KINDS).order_by().values_list("seq", flat=True)
    seq = int(number) if kind == "e" else min(card_seqs.filter(step=number), default=0)
    around = events.filter(seq__range=(seq - _BEFORE, seq + _AFTER)).values_list("seq", "step", "line")
    lines = {at: line for at, _, line in around}
    wanted = {*card_seqs.filter(step__in={step for _, step, _ in around})[:_MAX_CARD_EVENTS]}
    wanted |= {at for flag in state["flags"] for at in flag["evidence"][:1]}
    lines |= events.filter(seq__in=wanted - lines.keys()).values_list("seq", "line")
    header = json.dumps(
        {
            "trial": state,
            "last_step": max(events.order_by("-seq").values_list("step", flat=True)[:_AFTER], default=None),
        }
    )
    listed = ",".join(lines[at] for at in sorted(lines))
    return HttpResponse(f'{header[:-1]},"events":[{listed}]}}', content_type="application/json")
