"""API routes that import transcripts and export trials."""

import json
from typing import Any

from django.http import FileResponse, HttpRequest, JsonResponse
from ninja import File, Router, UploadedFile
from pydantic import Field

from scenarios.errors import ScenarioError
from scenarios.policy_file import MAX_POLICY, policy_of
from scenarios.schema import Policy
from trials.accounts.api import OPERATORS, caller
from trials.exchange.downloads import attachment
from trials.exchange.exporting import ExportError, Format
from trials.exchange.ingesting import IngestError, ingest
from trials.exchange.readers.unpacking import MAX_FILE
from trials.exchange.replay_page import REFUSALS, ReplayForm, imported
from trials.lib.api import ApiError, In, responses, validated

router = Router(auth=OPERATORS, tags=["transcripts"])


@router.get("/exports/{subject}", response=responses(200))
def export(request: HttpRequest, subject: str, format: Format) -> FileResponse:
    """Download a trial or a run as a file."""
    try:
        return attachment(subject, format)
    except ExportError as error:
        raise ApiError(409, str(error)) from None


@router.post("/transcripts", response=responses(200, dict[str, Any]))
def import_transcripts(
    request: HttpRequest, files: File[list[UploadedFile]], policy: File[UploadedFile | None] = None
) -> JsonResponse:
    """Import transcripts. The response is the same as the output of `escapement ingest --json`."""
    if sum(file.size or 0 for file in files) > MAX_FILE:
        raise ApiError.of_fields({"files": f"One upload is at most {MAX_FILE >> 20} MiB."})
    try:
        chosen = policy_of("policy", policy.read(MAX_POLICY + 1)) if policy else None
        return JsonResponse(
            ingest([(file.name or "", file.read()) for file in files], chosen, caller(request)).as_json()
        )
    except (IngestError, ScenarioError) as error:
        raise ApiError.of_fields({"files" if isinstance(error, IngestError) else "policy": str(error)}) from None


class ReplayIn(In):
    subject: str = Field(description="The id of an imported trial, or of an import's run.")
    task: str
    seed: int = 0
    policy: dict[str, Any] = Field(default_factory=dict, description="It is added to the task's own.")


@router.post("/replays", response=responses(201, dict[str, str]))
def replay_transcripts(request: HttpRequest, given: ReplayIn) -> JsonResponse:
    """Plays imported transcripts' actions in a task's sandbox, and returns the id of the new `run`."""
    trials, form = imported(given.subject), validated(ReplayForm(given.given()))
    try:
        policy = policy_of("policy", json.dumps(given.policy).encode()) if given.policy else Policy()
        return JsonResponse({"run": form.launch(trials, policy, caller(request)).pk}, status=201)
    except REFUSALS as error:
        raise ApiError(409, str(error)) from None
