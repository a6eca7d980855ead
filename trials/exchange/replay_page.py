"""The page that replays an imported trial, or all those of an import."""

from typing import Any

from django import forms
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from scenarios.errors import ScenarioError
from scenarios.policy_file import MAX_POLICY, policy_of
from scenarios.schema import Policy
from trials.accounts.access import for_operators, person
from trials.accounts.models import User
from trials.exchange.replaying import replay, script_of
from trials.runs.catalog.harnesses import HarnessError, harness_for
from trials.runs.catalog.offers import Offers
from trials.runs.lifecycle.launching import MAX_SEED, LaunchError, LaunchRequest
from trials.runs.models import Checkpoint, Run, Trial

REFUSALS = (LaunchError, ScenarioError, HarnessError)


class ReplayForm(forms.Form):
    task = forms.ChoiceField()
    seed = forms.IntegerField(
        min_value=0, max_value=MAX_SEED, required=False, help_text="Of its instance. By default 0."
    )

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self._offers = Offers()
        self.fields["task"] = forms.ChoiceField(
            choices=[("", "Choose a task…"), *((key, key) for key in self._offers.by_key)],
            help_text="The one that the transcript's agent worked on. Add it under Scenarios first.",
        )

    def launch(self, trials: list[Trial], policy: Policy, by: User) -> Run:
        """Raises one of REFUSALS."""
        scenario = self._offers.scenario(self.cleaned_data["task"]).with_policy(policy)
        pairs, seed = [(Checkpoint(), scenario)], self.cleaned_data["seed"]
        return replay(list(map(script_of, trials)), LaunchRequest(pairs, harness_for([scenario], {}), seed=seed, by=by))


def imported(subject: str) -> list[Trial]:
    """The imported trial with this id, or those of this run."""
    named = Q(pk=subject) | Q(run=subject) if subject.isalnum() else Q(pk=None)
    if not (trials := list(Trial.objects.filter(named, transcript_only=True).order_by("number"))):
        raise Http404("There is no such imported trial or run.")
    return trials


@for_operators
def page(request: HttpRequest, subject: str) -> HttpResponse:
    trials, form = imported(subject), ReplayForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            files = request.FILES.getlist("policy")
            policy = policy_of(files[0].name or "", files[0].read(MAX_POLICY + 1)) if files else Policy()
            return redirect("run", form.launch(trials, policy, person(request)).pk)
        except REFUSALS as error:
            form.add_error(None, str(error))
    return render(request, "exchange/replay.html", {"form": form, "trials": trials})
