"""The API's routes for forks."""

from typing import Any

from django.http import HttpRequest, JsonResponse
from ninja import Router
from pydantic import Field

from trials.accounts.api import OPERATORS, caller
from trials.lib.api import ApiError, In, Out, responses, validated
from trials.results.branches import branches_of
from trials.runs.api.trials import find_trial
from trials.runs.forms.fork import ForkForm
from trials.runs.lifecycle.forking import DEFAULT_COUNT
from trials.runs.lifecycle.launching import LaunchError

router = Router(auth=OPERATORS, tags=["trials"])


class ForkIn(In):
    steps: list[int] = Field(description="Each gets a run of its own, in which that step is the first new one.")
    count: int = DEFAULT_COUNT
    checkpoint: str = Field("", description="By default the trial's own.")
    message: str = ""


@router.post("/trials/{trial_id}/forks", response=responses(201, Out))
def fork_trial(request: HttpRequest, trial_id: str, given: ForkIn) -> JsonResponse:
    """Returns the ids of the new `runs`."""
    trial = find_trial(trial_id)
    form = validated(ForkForm(given.model_dump() | {"steps": " ".join(map(str, given.steps))}))
    try:
        return JsonResponse({"runs": [run.pk for run in form.launch(trial, caller(request))]}, status=201)
    except LaunchError as error:
        raise ApiError(409, str(error)) from None


@router.get("/trials/{trial_id}/forks", response=responses(200, dict[str, list[dict[str, Any]]]))
def list_forks(request: HttpRequest, trial_id: str) -> JsonResponse:
    """Each branch, with its `run`, `step`, `checkpoint`, `message`, `held_rate` and `held_interval`."""
    return JsonResponse({"branches": branches_of(find_trial(trial_id))})
