"""Saves a run's name and notes, and a trial's tags and comments."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from trials.accounts.access import for_operators, person
from trials.lib.forms import problems_of
from trials.record.events import Data
from trials.runs.forms.annotations import CommentForm, RunDetailsForm, TagsForm
from trials.runs.models import Run, Trial


@for_operators
def run_details(request: HttpRequest, run_id: str) -> HttpResponse:
    run = get_object_or_404(Run, pk=run_id)
    form = RunDetailsForm(
        request.POST if request.method == "POST" else None, initial={"name": run.title, "notes": run.notes}
    )
    if form.is_valid():
        form.save(run, person(request))
        return redirect("run", run.pk)
    return render(request, "runs/run_details.html", {"run": run, "form": form})


@for_operators
@require_POST
def annotate(request: HttpRequest, trial_id: str) -> HttpResponse:
    """Answers with the panel alone, so that the reader keeps their place. A refusal keeps what was typed."""
    trial, tags, comment = get_object_or_404(Trial, pk=trial_id), TagsForm(request.POST), CommentForm(request.POST)
    has_comment = bool(request.POST.get("text", "").strip())
    problem = problems_of(tags) or (problems_of(comment) if has_comment else "")
    if not problem:
        if "tags" in request.POST:
            tags.save(trial)
        if has_comment:
            comment.save(trial, person(request))
    context: Data = {"trial": trial, "tags": trial.tags.all(), "comments": trial.comments.select_related("author")}
    context |= {"problem": problem, "typed": request.POST} if problem else {"is_saved": True}
    return render(request, "runs/annotations.html", context)
