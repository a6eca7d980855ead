"""The API's routes for listing and saving harnesses."""

from typing import Any

from django.http import HttpRequest, JsonResponse
from ninja import Field, File, Router, UploadedFile

from trials.accounts.api import OPERATORS
from trials.lib.api import ApiError, In, responses
from trials.record.events import Data
from trials.runs.catalog import harnesses, wheels

router = Router(auth=OPERATORS, tags=["runs"])


class HarnessIn(In):
    harness: str = Field(harnesses.DEFAULT, description="A name, or the start of a fingerprint.")
    settings: dict[str, Any] = Field(
        default_factory=dict, description="Overrides of that harness's settings, such as `max_steps`."
    )


class SavedHarnessIn(HarnessIn):
    name: str


def _harness_json(name: str) -> Data:
    harness = harnesses.harness_for((), {}, name)
    return {"name": name, "fingerprint": harness.fingerprint, "settings": harness.settings}


@router.get("/harnesses", response=responses(200, dict[str, Any]))
def list_harnesses(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"harnesses": list(map(_harness_json, harnesses.names()))})


@router.post("/harnesses", response=responses(201, dict[str, Any]))
def save_harness(request: HttpRequest, given: SavedHarnessIn) -> JsonResponse:
    try:
        saved = harnesses.save(given.name, harnesses.harness_for((), given.settings, given.harness))
    except harnesses.HarnessError as error:
        raise ApiError(422, str(error)) from None
    return JsonResponse(_harness_json(saved.name), status=201)


@router.post("/wheels", response=responses(201, dict[str, str]))
def upload_wheel(request: HttpRequest, wheel: File[UploadedFile]) -> JsonResponse:
    """Stores an agent program's wheel. The `package` of the response goes in a harness's `agent_packages`."""
    assert wheel.file
    try:
        return JsonResponse({"package": wheels.store(wheel.name or "", wheel.file)}, status=201)
    except wheels.WheelError as error:
        raise ApiError.of_fields({"wheel": str(error)}) from None
