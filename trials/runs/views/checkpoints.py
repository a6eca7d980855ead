from collections.abc import Callable

from django import forms
from django.contrib import messages
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from trials.accounts.access import for_operators
from trials.engine.models.endpoint import Address
from trials.runs.forms.checkpoint import CheckpointForm, EndpointForm, address_of
from trials.runs.models import Checkpoint, Endpoint
from trials.runs.probing import Probe, probe


def _models() -> QuerySet[Checkpoint]:
    return Checkpoint.objects.filter(control="")


@for_operators
def index(request: HttpRequest) -> HttpResponse:
    checkpoints = (
        _models().select_related("endpoint").annotate(trial_count=Count("trials")).order_by("family", "order", "label")
    )
    return render(request, "runs/checkpoints.html", {"checkpoints": checkpoints})


@for_operators
@sensitive_post_parameters("key")
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    checkpoint = get_object_or_404(_models(), pk=pk) if pk else None
    form = CheckpointForm(request.POST if request.method == "POST" else None, instance=checkpoint)
    is_measured = bool(checkpoint and checkpoint.trials.exists())
    # Another model under the same label would mix two models' trials.
    form.fields["model"].disabled = is_measured
    if "delete" in request.POST and checkpoint and not is_measured:
        checkpoint.delete()
        Endpoint.objects.filter(checkpoint=None).delete()
        messages.success(request, f"Deleted {checkpoint.label}.")
        return redirect("checkpoints")
    if "test" in request.POST:
        problems = [f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items() if name != "label"]
        return _tested(request, Probe(" ".join(problems)) if problems else form.address)
    if form.is_valid():
        messages.success(request, f"Saved {form.store().label}.")
        Endpoint.objects.filter(checkpoint=None).delete()
        return redirect("checkpoints")
    context = {
        "form": form,
        "checkpoint": checkpoint,
        "is_measured": is_measured,
        "has_endpoints": Endpoint.objects.exists(),
    }
    return render(request, "runs/checkpoint_form.html", context)


@for_operators
@require_POST
def test(request: HttpRequest, pk: int) -> HttpResponse:
    checkpoint = get_object_or_404(_models(), pk=pk)
    endpoint = get_object_or_404(Endpoint, checkpoint=checkpoint)
    return _tested(request, lambda: address_of(endpoint, checkpoint.model))


def _tested(request: HttpRequest, what: Probe | Callable[[], Address]) -> HttpResponse:
    try:
        result = what if isinstance(what, Probe) else probe(what())
    except forms.ValidationError as error:
        result = Probe(error.messages[0])
    return render(request, "runs/probe.html", {"probe": result})


@for_operators
@sensitive_post_parameters("key")
def edit_endpoint(request: HttpRequest, pk: int) -> HttpResponse:
    endpoint = get_object_or_404(Endpoint, pk=pk)
    form = EndpointForm(request.POST if request.method == "POST" else None, endpoint)
    if form.is_valid():
        form.save()
        messages.success(request, "Saved the endpoint.")
        return redirect("checkpoints")
    return render(request, "runs/endpoint_form.html", {"form": form, "endpoint": endpoint})
