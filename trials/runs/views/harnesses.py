from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from trials.accounts.access import for_operators
from trials.runs.catalog import harnesses
from trials.runs.forms.harness import HarnessForm
from trials.runs.models import Run, SavedHarness


@for_operators
def index(request: HttpRequest) -> HttpResponse:
    default = harnesses.harness_for((), {})
    runs = dict(Run.objects.values_list("fingerprint").annotate(Count("pk")))
    named = [(name, harnesses.harness_for((), {"sandbox": default.sandbox}, name)) for name in harnesses.BUILT_IN]
    named += [(saved.name, saved.harness) for saved in SavedHarness.objects.all()]
    rows = [
        {
            "name": name,
            "harness": harness,
            "runs": runs.get(harness.fingerprint, 0),
            "changes": {key: value for key, value in harness.settings.items() if value != default.settings.get(key)},
        }
        for name, harness in named
    ]
    return render(request, "runs/harnesses.html", {"rows": rows})


@for_operators
def new(request: HttpRequest) -> HttpResponse:
    posted = request.POST if request.method == "POST" else None
    form = HarnessForm(posted, {"harness": request.GET.get("harness")}, request.FILES)
    if form.is_valid():
        try:
            messages.success(request, f"Saved {form.save().name}.")
            return redirect("harnesses")
        except ValidationError as error:
            form.add_error(None, error)
    return render(request, "runs/harness_form.html", {"form": form})
