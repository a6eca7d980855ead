"""The API's routes for private results and comparisons."""

from typing import Any

from django.http import HttpRequest, JsonResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from trials.accounts.api import OPERATORS, caller
from trials.lib.api import ApiError, In, Out, responses
from trials.results.comparison import (
    Comparison,
    Incomparable,
    UnknownCheckpoint,
    checkpoint_labelled,
    chosen,
    comparisons_of,
)
from trials.results.private import results_of
from trials.results.setups import all_setups
from trials.runs.lifecycle.launching import MAX_SEED, MAX_TRIALS
from trials.runs.lifecycle.steering import SteeringError

router = Router(auth=OPERATORS, tags=["results"])


@router.get("/results", response=responses(200, Out))
def get_results(request: HttpRequest, checkpoint: str = "") -> JsonResponse:
    """A checkpoint's unpublished figures, for each harness, variant and cache mode. Give its label."""
    try:
        subject = checkpoint_labelled(checkpoint)
    except UnknownCheckpoint as error:
        raise ApiError.of_fields({"checkpoint": str(error)}) from None
    setups = [setup for setup in all_setups() if subject.pk in setup.runs]
    found = [setup.parameters | results_of([subject], setup)[0] for setup in setups]
    return JsonResponse({"items": [{key: own[key] for key in own if key not in ("pk", "versions")} for own in found]})


class Pair(BaseModel):
    before: str = Field("", description="A checkpoint's label.")
    after: str = ""
    harness: str = Field("", description="This and the next two choose among the settings under which both ran.")
    variant: str = ""
    cache: str = ""


class ExtensionIn(In, Pair):
    each: int = Field(ge=1, le=MAX_TRIALS, description="Trials for each checkpoint and scenario, as in `more`.")
    seed: int = Field(ge=0, le=MAX_SEED + MAX_TRIALS, description="From `more`. It is refused once it has been used.")


class ComparisonOut(Out):
    """As `escapement compare --json` prints it."""

    scenarios: list[dict[str, Any]]
    changed: list[dict[str, str]]


def _comparison(pair: Pair) -> Comparison:
    checkpoints = []
    for side in ("before", "after"):
        try:
            checkpoints.append(checkpoint_labelled(getattr(pair, side)))
        except UnknownCheckpoint as error:
            raise ApiError.of_fields({side: str(error)}) from None
    try:
        return chosen(comparisons_of(*checkpoints), pair.model_dump())
    except Incomparable as error:
        raise ApiError(409, str(error)) from None


@router.get("/comparison", response=responses(200, ComparisonOut))
def compare_checkpoints(request: HttpRequest, filters: Query[Pair]) -> JsonResponse:
    return JsonResponse(_comparison(filters).as_json())


@router.post("/comparison/extension", response=responses(201, Out))
def extend_comparison(request: HttpRequest, given: ExtensionIn) -> JsonResponse:
    """Adds the same new instances to both checkpoints' latest runs, and returns the ids of those `runs`."""
    try:
        runs = _comparison(given).extend(given.each, given.seed, caller(request))
    except SteeringError as error:
        raise ApiError(409, str(error)) from None
    return JsonResponse({"runs": [run.pk for run in runs]}, status=201)
