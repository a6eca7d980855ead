"""The list of what an agent changed, for a page that could not include it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from trials.review.changed_files import changes_of
from trials.runs.models import Trial


def changes(request: HttpRequest, trial_id: str) -> HttpResponse:
    trial = get_object_or_404(Trial, pk=trial_id, transcript_only=False)
    return render(request, "review/changes.html", {"trial": trial, "changes": changes_of(trial)})
