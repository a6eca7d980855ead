"""Transcripts in and out, over the API."""

from django.http import FileResponse, HttpRequest
from ninja import Router

from trials.accounts.api import OPERATORS
from trials.exchange.downloads import attachment
from trials.exchange.exporting import ExportError, Format
from trials.lib.api import ApiError, answers

router = Router(auth=OPERATORS, tags=["transcripts"])


@router.get("/exports/{subject}", response=answers(200))
def export(request: HttpRequest, subject: str, format: Format) -> FileResponse:
    """A trial or a run, as a file."""
    try:
        return attachment(subject, format)
    except ExportError as error:
        raise ApiError(409, str(error)) from None
