"""The API's routes for triage."""

from django.http import HttpRequest, JsonResponse
from ninja import Query, Router
from pydantic import Field

from trials.accounts.api import OPERATORS, caller
from trials.lib.api import In, Out, Paging, paginate, responses
from trials.review.triage import ranking
from trials.runs.api.runs import find_run
from trials.runs.api.trials import find_trial
from trials.runs.models import Trial

router = Router(auth=OPERATORS, tags=["review"])


@router.get("/triage", response=responses(200, Out))
def list_ranked_trials(request: HttpRequest, paging: Query[Paging], run: str = "") -> JsonResponse:
    """The undecided trials that triage has scored in the background, the highest first."""
    trials = find_run(run).trials.all() if run else Trial.objects.all()
    page, cursor = paginate(ranking.of(trials), ("-score", "trial_id"), paging)
    return JsonResponse(ranking.status() | {"items": list(map(ranking.as_json, page)), "next": cursor})


class SendIn(In):
    count: int = Field(ge=1, le=ranking.MAX_SENT)


@router.post("/runs/{run_id}/triage", response=responses(200, Out))
def send_to_review(request: HttpRequest, run_id: str, given: SendIn) -> JsonResponse:
    """Sends the run's highest-ranked unflagged trials to review, and returns the ids that were `sent`."""
    return JsonResponse({"sent": ranking.send_to_review(find_run(run_id), given.count, caller(request))})


@router.get("/trials/{trial_id}/similar", response=responses(200, Out))
def list_similar_trials(request: HttpRequest, trial_id: str) -> JsonResponse:
    found = ranking.similar_to(find_trial(trial_id))
    return JsonResponse({"trials": [{"id": pk, "similarity": likeness} for pk, likeness in found.items()]})
