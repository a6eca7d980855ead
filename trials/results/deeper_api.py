"""The API's routes for questions, forks and triage. They are for operators."""

from typing import Any

from django.http import HttpRequest, JsonResponse
from ninja import Query, Router
from pydantic import Field

from trials.accounts.api import OPERATORS, caller
from trials.lib.api import ApiError, In, Out, Paging, paginate, responses, validated
from trials.results.branches import branches_of
from trials.results.search.finding import matching
from trials.results.search.query import QueryError, parse
from trials.review.triage import ranking
from trials.runs.api.runs import find_run
from trials.runs.api.trials import find_trial
from trials.runs.forms.fork import ForkForm
from trials.runs.forms.question import QuestionForm
from trials.runs.judging import questions
from trials.runs.lifecycle.forking import DEFAULT_COUNT
from trials.runs.lifecycle.launching import LaunchError
from trials.runs.models import Trial

router = Router(auth=OPERATORS, tags=["looking deeper"])


class QuestionIn(In):
    text: str
    name: str
    judge: str = Field(description="A checkpoint's label.")
    trials: str = Field(description="A query, as for `GET trials`.")
    ask: bool = Field(False, description="Without it, only the estimate is returned.")


@router.post("/questions", response=responses(200, Out))
def ask_question(request: HttpRequest, given: QuestionIn) -> JsonResponse:
    """Returns the `estimate` of the cost. The answers appear in `GET trials?q=answer:NAME`, as `model_labelled`."""
    question = validated(QuestionForm(given.given())).question
    try:
        trials = matching(parse(given.trials))
    except QueryError as error:
        raise ApiError.of_fields({"trials": str(error)}) from None
    estimate = questions.estimate(question, trials)
    return JsonResponse(
        {"estimate": estimate, "queued": questions.ask(question, trials, caller(request)) if given.ask else 0}
    )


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
