"""Downloads of a trial's events and blobs."""

import logging

from django.core.files.storage import default_storage
from django.http import FileResponse, Http404, HttpRequest, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header

from trials.lib.faults import log_fault
from trials.record.events import blobs_in
from trials.runs.models import Trial
from trials.runs.storage import blobs, event_pages

logger = logging.getLogger(__name__)


def events(request: HttpRequest, trial_id: str) -> StreamingHttpResponse:
    trial = get_object_or_404(Trial, pk=trial_id)
    pages = ("".join(f"{line}\n" for line in page) for page in event_pages.pages(trial.pk, trial.last_seq))
    disposition = content_disposition_header(True, f"{trial.pk}.jsonl") or ""
    return StreamingHttpResponse(pages, content_type="application/jsonl", headers={"Content-Disposition": disposition})


def blob(request: HttpRequest, trial_id: str, digest: str) -> FileResponse:
    """Serve a blob, always as an attachment, and only through a trial whose events refer to it."""
    mentions = get_object_or_404(Trial, pk=trial_id).events.filter(line__contains=digest)
    events = (row.parsed() for row in mentions[:100])
    if not any(event.source != "model" and digest in blobs_in(event.data) for event in events):
        raise Http404
    try:
        file = default_storage.open(blobs.name_of(digest))
    except OSError as error:
        log_fault(logger, f"A blob that trial {trial_id} refers to cannot be read.", error)
        raise Http404 from None
    response = FileResponse(
        file, as_attachment=True, filename=f"{digest[:16]}.bin", content_type="application/octet-stream"
    )
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    return response
