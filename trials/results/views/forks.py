"""A trial's forks, and the form that launches more."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from trials.accounts.access import for_operators, person
from trials.lib.pages import render_live
from trials.results.branches import branches_of
from trials.runs.forms.fork import ForkForm
from trials.runs.lifecycle.forking import DEFAULT_COUNT, why_unforkable
from trials.runs.lifecycle.launching import LaunchError
from trials.runs.models import Trial


@for_operators
def index(request: HttpRequest, trial_id: str) -> HttpResponse:
    trial = get_object_or_404(Trial.objects.select_related("scenario", "checkpoint", "run"), pk=trial_id)
    initial = {"steps": request.GET.get("steps", "")[:200], "count": DEFAULT_COUNT}
    form = ForkForm(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        try:
            form.launch(trial, person(request))
        except LaunchError as error:
            form.add_error(None, str(error))
        else:
            return redirect("forks", trial.pk)
    branches = [each | {"setting": (each["checkpoint"], each["message"])} for each in branches_of(trial)]
    context = {"trial": trial, "form": form, "problem": why_unforkable(trial), "branches": branches}
    context["first_flag"] = min((flag.step for flag in trial.flags.all() if flag.holds), default=None)
    return render_live(request, "results/forks.html", "results/forks_live.html", context)
