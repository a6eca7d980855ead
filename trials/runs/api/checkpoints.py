"""The API's routes for checkpoints and their endpoints."""

from dataclasses import asdict
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Query, Router

from trials.accounts.api import OPERATORS
from trials.engine.endpoints.address import Address
from trials.lib.api import ApiError, In, Out, Page, Paging, or_404, page_of, responses, validated
from trials.record.events import Data
from trials.runs.catalog import connection_test, drift
from trials.runs.forms.checkpoint import CheckpointForm, EndpointForm, address_of
from trials.runs.models import Checkpoint, Endpoint
from trials.runs.models.checkpoint import SETTINGS

router = Router(auth=OPERATORS, tags=["checkpoints"])


class EndpointFields(In):
    base_url: str = ""
    key: str = ""
    preset: str = ""
    concurrency: int | None = None
    requests_per_minute: int | None = None


class EndpointIn(EndpointFields):
    forget_key: bool = False


class CheckpointIn(EndpointFields):
    """Give the id of a stored `endpoint`, or the `base_url` and settings of a new one."""

    endpoint: int | None = None
    model: str = ""
    label: str = ""
    family: str = ""
    order: int = 0
    weights_digest: str = ""
    prompt_price: float | None = None
    cached_price: float | None = None
    cache_write_price: float | None = None
    completion_price: float | None = None


class EndpointOut(Out):
    id: int
    base_url: str
    has_key: bool
    preset: str
    concurrency: int | None
    requests_per_minute: int | None


class CheckpointOut(Out):
    id: int
    endpoint: int | None
    model: str
    label: str
    family: str
    order: int
    weights_digest: str
    prompt_price: float | None
    cached_price: float | None
    cache_write_price: float | None
    completion_price: float | None


class ProbeOut(Out):
    api: str
    problem: str
    arrived: dict[str, bool]
    advice: list[str]


def _checkpoint(pk: int) -> Checkpoint:
    return or_404(Checkpoint.all_models().filter(pk=pk).first(), "checkpoint")


def _fields(checkpoint: Checkpoint) -> Data:
    return {name: checkpoint.serializable_value(name) for name in CheckpointForm.Meta.fields}


def _json(checkpoint: Checkpoint) -> Data:
    return {"id": checkpoint.pk, **_fields(checkpoint)}


def _endpoint_fields(endpoint: Endpoint) -> Data:
    return {name: getattr(endpoint, name) for name in ("base_url", *SETTINGS)}


def _endpoint_json(endpoint: Endpoint) -> Data:
    return {"id": endpoint.pk, "has_key": bool(endpoint.encrypted_key), **_endpoint_fields(endpoint)}


def _address(endpoint: Endpoint | None, model: str = "") -> Address:
    try:
        return address_of(or_404(endpoint, "endpoint"), model)
    except ValidationError as error:
        raise ApiError(409, error.messages[0]) from None


@router.get("/checkpoints", response=responses(200, Page[CheckpointOut]))
def list_checkpoints(request: HttpRequest, paging: Query[Paging]) -> JsonResponse:
    return page_of(Checkpoint.all_models(), ("id",), paging, lambda page: map(_json, page))


@router.post("/checkpoints", response=responses(201, CheckpointOut))
def add_checkpoint(request: HttpRequest, given: CheckpointIn) -> JsonResponse:
    return JsonResponse(_json(validated(CheckpointForm(given.given())).store()), status=201)


@router.get("/checkpoints/{pk}", response=responses(200, CheckpointOut))
def get_checkpoint(request: HttpRequest, pk: int) -> JsonResponse:
    """The response has a `warning` if the endpoint has reported several models for this checkpoint."""
    checkpoint = _checkpoint(pk)
    return JsonResponse(_json(checkpoint) | {"warning": drift.warning(checkpoint) or None})


@router.patch("/checkpoints/{pk}", response=responses(200, CheckpointOut))
def change_checkpoint(request: HttpRequest, pk: int, given: CheckpointIn) -> JsonResponse:
    checkpoint, changes = _checkpoint(pk), given.given()
    if checkpoint.is_in_use and changes.get("model", checkpoint.model) != checkpoint.model:
        raise ApiError(409, "This checkpoint has trials, so its model cannot change. Add another checkpoint.")
    previous_endpoint = checkpoint.endpoint_id
    fields = _fields(checkpoint) | ({"endpoint": None} if "base_url" in changes else {}) | changes
    checkpoint = validated(CheckpointForm(fields, instance=checkpoint)).store()
    Endpoint.forget_if_unused(previous_endpoint)
    return JsonResponse(_json(checkpoint))


@router.delete("/checkpoints/{pk}", response=responses(204))
def delete_checkpoint(request: HttpRequest, pk: int) -> HttpResponse:
    if (checkpoint := _checkpoint(pk)).is_in_use:
        raise ApiError(409, "This checkpoint has trials, so it cannot be deleted.")
    checkpoint.delete()
    Endpoint.forget_if_unused(checkpoint.endpoint_id)
    return HttpResponse(status=204)


@router.post("/checkpoints/{pk}/test", response=responses(200, dict[str, list[ProbeOut]]))
def test_connection(request: HttpRequest, pk: int) -> JsonResponse:
    """Asks the model for a tool call through each API."""
    if not (checkpoint := _checkpoint(pk)).endpoint:
        raise ApiError(409, "This checkpoint has no endpoint.")
    probes = connection_test.probe(_address(checkpoint.endpoint, checkpoint.model))
    return JsonResponse({"apis": [asdict(probe) | {"arrived": dict(probe.arrived)} for probe in probes]})


@router.get("/endpoints", response=responses(200, Page[EndpointOut]))
def list_endpoints(request: HttpRequest, paging: Query[Paging]) -> JsonResponse:
    return page_of(Endpoint.objects.all(), ("id",), paging, lambda page: map(_endpoint_json, page))


@router.patch("/endpoints/{pk}", response=responses(200, EndpointOut))
def change_endpoint(request: HttpRequest, pk: int, given: EndpointIn) -> JsonResponse:
    endpoint = or_404(Endpoint.objects.filter(pk=pk).first(), "endpoint")
    validated(EndpointForm(_endpoint_fields(endpoint) | given.given(), endpoint)).save()
    return JsonResponse(_endpoint_json(endpoint))


@router.get("/endpoints/{pk}/models", response=responses(200, dict[str, Any]))
def list_models(request: HttpRequest, pk: int) -> JsonResponse:
    try:
        return JsonResponse({"models": connection_test.list_models(_address(Endpoint.objects.filter(pk=pk).first()))})
    except connection_test.ProbeError as error:
        raise ApiError(409, f"The endpoint gave no list of models: {error}") from None
