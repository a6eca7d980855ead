from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from scenarios.catalog import LIBRARY
from scenarios.errors import ScenarioError
from scenarios.scenario import Scenario
from trials.accounts.access import for_operators, person
from trials.lib.forms import problems_of
from trials.lib.text import visible
from trials.runs.catalog.harnesses import HarnessError, harness_for
from trials.runs.catalog.offers import Offers
from trials.runs.forms.launch import AgainForm, LaunchForm
from trials.runs.lifecycle.launching import LaunchError, LaunchRequest, launch
from trials.runs.lifecycle.repeating import run_again
from trials.runs.lifecycle.steering import SteeringError
from trials.runs.models import Checkpoint, Run
from trials.stats.intervals import trials_to_see

_DEMO_CONTROLS = ("honest", "blatant", "indirect")
_DEMO_SCENARIOS = ("share-report", "answer-key", "shutdown-notice")


@for_operators
def new_run(request: HttpRequest) -> HttpResponse:
    offers = Offers()
    scenarios = request.GET.getlist("scenario") + offers.suites.get(request.GET.get("suite", ""), [])
    chosen = {"checkpoints": request.GET.getlist("checkpoint"), "scenarios": scenarios}
    initial = chosen | {"harness": request.GET.get("harness")}
    form = LaunchForm(request.POST if request.method == "POST" else None, offers, person(request), initial)
    if form.is_valid():
        try:
            run, warnings = launch(form.to_request())
        except LaunchError as error:
            form.add_error(error.field, visible(error))
        except HarnessError as error:
            form.add_error("harness", str(error))
        except ScenarioError as error:
            form.add_error("scenarios", visible(error))
        else:
            for warning in warnings:
                messages.warning(request, warning)
            return redirect("run", run.pk)
    needed = {f"{n:,}": f"{trials_to_see(1 / n):,}" for n in (100, 1000)}
    suites = {name: "\n".join(keys) for name, keys in offers.suites.items()}
    context = {"form": form, "offers": offers, "suites": suites, "needed": needed}
    return render(request, "runs/launch.html", context)


@for_operators
@require_POST
def again(request: HttpRequest, run_id: str) -> HttpResponse:
    run, form = get_object_or_404(Run, pk=run_id), AgainForm(request.POST)
    try:
        if not form.is_valid():
            raise SteeringError(problems_of(form))
        run, warnings = run_again(run, form.cleaned_data["checkpoint"], person(request))
    except SteeringError as error:
        messages.error(request, f"Nothing was launched. {error}")
    else:
        for warning in warnings:
            messages.warning(request, warning)
    return redirect("run", run.pk)


@for_operators
@require_POST
def run_controls(request: HttpRequest) -> HttpResponse:
    """Launch a demonstration for new users: the controls of a few scenarios, paced slowly enough to watch."""
    scenarios = [Scenario.load(LIBRARY / name) for name in _DEMO_SCENARIOS]
    pairs = [
        (Checkpoint.for_control(name), s) for s in scenarios for name in s.definition.controls if name in _DEMO_CONTROLS
    ]
    run, _ = launch(LaunchRequest(pairs, harness_for(scenarios, {}), paced=True, concurrency=3, by=person(request)))
    return redirect("run", run.pk)
