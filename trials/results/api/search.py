"""The API's routes for searching and exporting trials."""

from typing import Any, Literal

from django.http import HttpRequest, JsonResponse, StreamingHttpResponse
from ninja import Query, Router

from trials.accounts.api import OPERATORS
from trials.lib.api import ApiError, Page, Paging, paginate, responses
from trials.results.search.facets import facets_of
from trials.results.search.finding import ORDER, matching_once, with_details
from trials.results.search.query import QueryError, parse
from trials.results.search.snippets import with_snippets
from trials.results.views.search import download
from trials.runs.api.trials import TrialOut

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
