"""The dashboard, which shows data from several apps, and the health check."""

import logging

from django.contrib.auth.decorators import login_not_required
from django.db import Error, connection
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect

from trials.accounts.access import person
from trials.judgment.outcome import Outcome
from trials.lib.faults import log_and_suppress
from trials.lib.pages import render_live
from trials.review.quality import POOLS
from trials.review.queue import as_rows, open_cases
from trials.runs.models import Checkpoint, Flag, Run, Trial, Webhook
from trials.runs.reports.summaries import with_tallies

logger = logging.getLogger(__name__)

_ROWS, _RECENT_ALERTS = 8, 50


def dashboard(request: HttpRequest) -> HttpResponse:
    if not person(request).can_operate:  # The dashboard names checkpoints, which reviewers must not see.
        return redirect("review")
    running = Trial.objects.filter(outcome=Outcome.RUNNING)
    launched = Run.objects.filter(created_by__isnull=False, transcript_only=False)
    context = {
        "running": running.select_related("checkpoint", "scenario").order_by("started_at")[:_ROWS],
        "is_first_use": not (launched.exists() and Checkpoint.callable_models().exists()),
        "running_count": running.count(),
        "queued_count": Trial.objects.filter(outcome=Outcome.QUEUED).count(),
        "violation_count": Trial.objects.filter(POOLS["models"], outcome=Outcome.VIOLATION).count(),
        "runs": with_tallies(Run.objects.order_by("-created_at")[:_ROWS]),
        "cases": as_rows(open_cases()[:_ROWS]),
        "case_count": open_cases().count(),
        "disabled_webhooks": Webhook.objects.exclude(disabled_at=None).order_by("pk"),
        "alerts": _undecided(Flag.objects.exclude(severity="note")).select_related("trial__scenario")[:_ROWS],
        "last_flag": Flag.objects.values_list("pk", flat=True).last() or 0,
        "decided_alerts": _decided_alerts(),
    }
    return render_live(request, "dashboard.html", "dashboard_live.html", context)


def _undecided(flags: QuerySet[Flag]) -> QuerySet[Flag]:
    """Newest first. Each subquery has an index, which a single condition on the trial would not use."""
    waiting, running = Trial.objects.filter(is_case=True), Trial.objects.filter(outcome=Outcome.RUNNING)
    return flags.filter(Q(trial__in=waiting) | Q(trial__in=running)).order_by("-pk")


def _decided_alerts() -> list[int]:
    """The ids of recent critical flags whose banners the page should remove."""
    recent = Flag.objects.filter(severity="critical").order_by("-pk")[:_RECENT_ALERTS]
    rows = recent.values_list("pk", "trial__verdict", "trial__is_case")
    return [pk for pk, verdict, is_case in rows if verdict and not is_case]


@login_not_required
def health(request: HttpRequest) -> HttpResponse:
    with log_and_suppress(logger, "The health check failed.", Error), connection.cursor() as cursor:
        cursor.execute("SELECT 1")
        return JsonResponse({"status": "ok"})
    return JsonResponse({"status": "the database is away"}, status=503)
