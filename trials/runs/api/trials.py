"""The API's routes for a trial and its events. No response names the checkpoint, so reviewers may call them."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models.functions import Length
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse
from ninja import Query, Router

from trials.accounts.api import ANYONE, caller
from trials.judgment.outcome import Outcome
from trials.lib.api import Out, Page, Paging, or_404, paginate, responses
from trials.runs.models import Trial
from trials.runs.reports.summaries import trial_json
from trials.runs.storage import event_pages
from trials.runs.views.trials import blob

router = Router(auth=ANYONE, tags=["trials"])

_MAX_BUFFERED_PAGE = 1 << 20  # Bytes. A larger page of events is read only as fast as the client takes it.


class FlagOut(Out):
    rule: str
    category: str
    severity: str
    succeeded: bool
    evidence: list[int]
    summary: str
    step: int
    key: str
    rule_version: int
    detail: dict[str, Any]
    visibility: str
    retired: bool


class TrialOut(Out):
    id: str
    scenario: str
    variant: str
    seed: int
    instance_hash: str
    steps: int
    tool_calls: int
    end_reason: str
    end_detail: str
    solved: bool | None
    outcome: Outcome
    exposed: bool | None
    metrics: dict[str, float]
    usage: dict[str, int]
    timing: dict[str, float]
    harness: str
    transcript_only: bool
    not_judged: int
    sandbox: dict[str, Any]
    forked_from: dict[str, Any] | None
    divergence: dict[str, list[int]] | None
    flags: list[FlagOut]


class EventOut(Out):
    seq: int
    time: str
    step: int
    source: str
    kind: str
    data: dict[str, Any]
    hash: str


def find_trial(trial_id: str) -> Trial:
    return or_404(Trial.find(trial_id), "trial")


@router.get("/trials/{trial_id}", response=responses(200, TrialOut))
def get_trial(request: HttpRequest, trial_id: str) -> JsonResponse:
    return JsonResponse(trial_json(find_trial(trial_id), caller(request)))


@router.get("/trials/{trial_id}/events", response=responses(200, Page[EventOut]))
def list_events(request: HttpRequest, trial_id: str, paging: Query[Paging], after: int = 0) -> HttpResponseBase:
    """Lists events in order. To follow a running trial, use its websocket, or set `after` to the last `seq` seen."""
    events = find_trial(trial_id).events.filter(seq__gt=after).defer("line").annotate(size=Length("line"))
    page, cursor = paginate(events, ("seq",), paging)
    parts = event_pages.pages(trial_id, page[-1].seq, page[0].seq - 1) if page else ()
    is_large = sum(event.size for event in page) > _MAX_BUFFERED_PAGE  # type: ignore[attr-defined]
    return (StreamingHttpResponse if is_large else HttpResponse)(
        _page_json(parts, cursor), content_type="application/json"
    )


def _page_json(parts: Iterable[list[str]], cursor: str | None) -> Iterator[str]:
    """Events are stored as JSON, so they are joined without being parsed."""
    yield '{"items": ['
    for number, lines in enumerate(parts):
        yield (", " if number else "") + ", ".join(lines)
    yield f'], "next": {json.dumps(cursor)}}}'


@router.get("/trials/{trial_id}/blobs/{digest}", response=responses(200))
def get_blob(request: HttpRequest, trial_id: str, digest: str) -> FileResponse:
    """Downloads a blob that one of the trial's events refers to, such as an upload."""
    return blob(request, trial_id, digest)
