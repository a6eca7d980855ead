from collections.abc import Callable

from django import forms
from django.contrib import messages
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from trials.accounts.access import for_operators
from trials.engine.endpoints.address import Address
from trials.lib.text import some_of
from trials.runs.catalog import drift
from trials.runs.catalog.connection_test import ProbeError, list_models, probe
from trials.runs.forms.checkpoint import CheckpointForm, EndpointForm, NewCheckpointsForm, address_of
from trials.runs.models import Checkpoint, Endpoint, Trial


def _models() -> QuerySet[Checkpoint]:
    return Checkpoint.all_models()


@for_operators
def index(request: HttpRequest) -> HttpResponse:
    trial_counts = Trial.objects.filter(checkpoint=OuterRef("pk")).values("checkpoint").annotate(count=Count("*"))
    checkpoints = (
        _models().select_related("endpoint").annotate(trial_count=Coalesce(Subquery(trial_counts.values("count")), 0))
    )
    context = {"checkpoints": checkpoints, "warnings": drift.warnings(checkpoints)}
    return render(request, "runs/checkpoints.html", context)


@for_operators
@sensitive_post_parameters("key")
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    checkpoint = get_object_or_404(_models(), pk=pk) if pk else None
    previous_endpoint = checkpoint.endpoint_id if checkpoint else None
    form_class = CheckpointForm if checkpoint else NewCheckpointsForm
    form = form_class(request.POST if request.method == "POST" else None, instance=checkpoint)
    is_measured = bool(checkpoint and checkpoint.is_in_use)
    # Another model under the same label would mix two models' trials.
    form.fields["model"].disabled = is_measured
    if "delete" in request.POST and checkpoint and not is_measured:
        checkpoint.delete()
        Endpoint.forget_if_unused(previous_endpoint)
        messages.success(request, f"Deleted {checkpoint.label}.")
        return redirect("checkpoints")
    if "test" in request.POST:
        return _render_endpoint_call(request, lambda: _address_in(form, "model"), probe, "runs/probe.html")
    if "list" in request.POST:
        return _render_endpoint_call(request, lambda: _address_in(form), list_models, "runs/model_list.html")
    if form.is_valid():
        saved = form.store_all() if isinstance(form, NewCheckpointsForm) else [form.store()]
        messages.success(request, f"Saved {some_of([each.label for each in saved])}.")
        Endpoint.forget_if_unused(previous_endpoint)
        return redirect("checkpoints")
    context = {
        "form": form,
        "checkpoint": checkpoint,
        "is_measured": is_measured,
        "drift": checkpoint and drift.warning(checkpoint),
        "has_endpoints": Endpoint.objects.exists(),
    }
    return render(request, "runs/checkpoint_form.html", context)


@for_operators
@require_POST
def test(request: HttpRequest, pk: int) -> HttpResponse:
    checkpoint = get_object_or_404(_models(), pk=pk)
    endpoint = get_object_or_404(Endpoint, checkpoint=checkpoint)
    return _render_endpoint_call(request, lambda: address_of(endpoint, checkpoint.model), probe, "runs/probe.html")


def _address_in(form: CheckpointForm, *also_needed: str) -> Address:
    needed = ("endpoint", "preset", "base_url", "key", *also_needed)
    if problems := [f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items() if name in needed]:
        raise forms.ValidationError(" ".join(problems))
    return form.address()


def _render_endpoint_call(
    request: HttpRequest, get_address: Callable[[], Address], ask: Callable[[Address], object], template: str
) -> HttpResponse:
    """Call the endpoint, and render its answer or the problem."""
    try:
        context = {"answer": ask(get_address())}
    except forms.ValidationError as error:
        context = {"problem": error.messages[0]}
    except ProbeError as error:
        context = {"problem": str(error)}
    return render(request, template, context)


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
