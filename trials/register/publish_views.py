"""Where an administrator previews an entry and publishes it."""

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from trials.accounts.access import for_administrators, person
from trials.engine.events import Data, canonical, sha256
from trials.register.publishing import PublishError, draft, publish
from trials.runs.models import Checkpoint, Trial


@for_administrators
def candidates(request: HttpRequest) -> HttpResponse:
    """Each checkpoint under each harness, with the scenarios that it ran."""
    columns = ("checkpoint__control", "checkpoint__label", "checkpoint", "run__fingerprint", "scenario__name")
    groups: dict[tuple[int, str], Data] = {}
    for control, label, pk, harness, scenario, count in (
        Trial.objects.values_list(*columns).annotate(Count("pk")).order_by(*columns)
    ):
        group = groups.setdefault(
            (pk, harness), {"pk": pk, "label": label, "control": control, "harness": harness, "scenarios": []}
        )
        group["scenarios"].append((scenario, count))
    return render(request, "register/candidates.html", {"candidates": groups.values()})


@for_administrators
def preview(request: HttpRequest, pk: int) -> HttpResponse:
    checkpoint = get_object_or_404(Checkpoint, pk=pk)
    scenarios = [name for name in request.GET.getlist("scenario") if name.isprintable()]
    try:
        if not scenarios:
            raise PublishError("Choose at least one scenario.")
        content = draft(checkpoint, scenarios, request.GET.get("harness", ""))
    except PublishError as error:
        messages.error(request, str(error))
        return redirect("publish")
    digest = sha256(canonical(content).encode())
    if request.method == "POST":
        if request.POST.get("previewed") == digest:
            return redirect("entry", publish(content, person(request)).number)
        messages.warning(request, "The figures changed after your preview. These are the new ones.")
    return render(request, "register/preview.html", {"entry": content, "digest": digest})
