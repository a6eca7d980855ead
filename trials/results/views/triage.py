"""A run's ranking, sending its highest trials to review, and the trials that are like a given one."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from trials.accounts.access import for_operators, person
from trials.lib.forms import problems_of
from trials.lib.text import number_of
from trials.results.search.finding import with_details
from trials.review.triage import ranking
from trials.runs.models import Run, Trial

_SHOWN_RANKINGS = 50


class SendForm(forms.Form):
    count = forms.IntegerField(min_value=1, max_value=ranking.MAX_SENT)


@for_operators
def similar(request: HttpRequest, trial_id: str) -> HttpResponse:
    trial = get_object_or_404(Trial.objects.select_related("scenario", "checkpoint", "run"), pk=trial_id)
    likeness = ranking.similar_to(trial)
    loaded = with_details(Trial.objects.all()).in_bulk(likeness)
    rows = [{"trial": loaded[pk], "likeness": share} for pk, share in likeness.items()]
    return render(request, "results/similar.html", {"trial": trial, "rows": rows})


@for_operators
def index(request: HttpRequest, run_id: str) -> HttpResponse:
    run = get_object_or_404(Run, pk=run_id)
    ranked = ranking.of(run.trials.all()).select_related("trial__scenario", "trial__checkpoint")[:_SHOWN_RANKINGS]
    context = {"run": run, "rankings": ranked, "sendable": ranking.sendable(run).count(), **ranking.status()}
    return render(request, "results/triage.html", context)


@for_operators
@require_POST
def send(request: HttpRequest, run_id: str) -> HttpResponse:
    run, form = get_object_or_404(Run, pk=run_id), SendForm(request.POST)
    if not form.is_valid():
        messages.error(request, problems_of(form))
        return redirect("triage", run.pk)
    sent = ranking.send_to_review(run, form.cleaned_data["count"], person(request))
    messages.success(request, f"Sent {number_of(len(sent), 'trial')} to review.")
    return redirect(f"/review/?run={run.pk}&order=triage")
