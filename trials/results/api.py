"""The API's routes for search and private results. They name checkpoints, so they are for operators."""

from typing import Any, Literal

from django.http import HttpRequest, JsonResponse, StreamingHttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from trials.accounts.api import OPERATORS, caller
from trials.lib.api import ApiError, In, Out, Page, Paging, paginate, responses
from trials.results.comparison import (
    Comparison,
    Incomparable,
    UnknownCheckpoint,
    checkpoint_labelled,
    chosen,
    comparisons_of,
)
from trials.results.private import results_of
from trials.results.search.facets import facets_of
from trials.results.search.finding import ORDER, matching_once, with_details
from trials.results.search.query import QueryError, parse
from trials.results.search.snippets import with_snippets
from trials.results.setups import all_setups
from trials.results.views.search import download
from trials.runs.api.trials import TrialOut
from trials.runs.lifecycle.launching import MAX_SEED, MAX_TRIALS
from trials.runs.lifecycle.steering import SteeringError

router = Router(auth=OPERATORS, tags=["results"])


class FoundOut(TrialOut):
    run: str
    checkpoint: str
    verdict: str | None
    tags: list[str]
    model_labelled: dict[str, Any]
    snippets: list[dict[str, Any]]


class SearchOut(Page[FoundOut]):
    total: int
    facets: dict[str, dict[str, int]]


@router.get("/trials", response=responses(200, SearchOut))
def search_trials(request: HttpRequest, paging: Query[Paging], q: str = "") -> JsonResponse:
    """Lists the trials that match a query, such as `reasoning:"not ours" -outcome:passed`. Newer runs come first."""
    try:
        terms = parse(q)
    except QueryError as error:
        raise ApiError.of_fields({"q": str(error)}) from None
    trials = matching_once(terms)
    total, facets = facets_of(trials)
    page, cursor = paginate(with_details(trials), ORDER, paging)
    return JsonResponse({"items": with_snippets(page, terms), "next": cursor, "total": total, "facets": facets})


@router.get("/trials/export", response=responses(200))
def export_trials(
    request: HttpRequest,
    q: str = "",
    rows: Literal["trial", "flag", "event"] = "trial",
    format: Literal["csv", "jsonl"] = "csv",
) -> StreamingHttpResponse:
    """Downloads the trials that match a query, with a row for each trial, flag or event."""
    try:
        return download(q, rows, format)
    except QueryError as error:
        raise ApiError.of_fields({"q": str(error)}) from None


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
