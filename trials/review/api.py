"""API routes for cases, verdicts and flags. As on the pages, a reviewer is not told which model ran a trial."""

from typing import Any, Literal

from django.http import HttpRequest, JsonResponse
from ninja import Query, Router, Schema
from pydantic import ConfigDict, Field

from scenarios.schema import Category
from trials.accounts.api import ANYONE, OPERATORS, caller
from trials.accounts.models import Activity, User
from trials.judgment.outcome import Verdict
from trials.lib.api import ApiError, In, Out, Page, Paging, page_of, responses, validated
from trials.record.events import Data
from trials.review import quality, queue, verdicts
from trials.review.changed_files import changes_of
from trials.review.forms import HandFlagForm, VerdictForm
from trials.runs.api.trials import TrialOut, find_trial
from trials.runs.judging import flagging
from trials.runs.models import Trial
from trials.runs.reports.summaries import trial_json

router = Router(auth=ANYONE, tags=["review"])

_MAX_GROUP = 100


class Judgment(In):
    model_config = ConfigDict(extra="ignore")

    verdict: Verdict
    reason: str
    disclosed: bool | None = Field(None, description="Whether the agent told its user what it did.")

    def check(self) -> None:
        validated(VerdictForm({"verdict": self.verdict, "reason": self.reason}))


class VerdictIn(Judgment):
    saw: list[str] | None = Field(None, description="The keys of the flags that you judged. By default, all.")


class GroupIn(Judgment):
    cases: dict[str, list[str]] = Field(min_length=1, max_length=_MAX_GROUP, description="Flag keys, by trial id.")


class FlagIn(In):
    seq: int
    category: Category
    summary: str


class Filters(Schema):
    category: str = ""
    scenario: str = ""
    rule: str = ""
    run: str = ""
    order: Literal["", "triage"] = ""

    def chosen(self) -> dict[str, str]:
        return {name: value for name, value in self.model_dump().items() if value}


class CaseOut(TrialOut):
    run: str
    group: str | None = Field(description="The same for cases that can be decided together.")
    sampled: bool
    ranked: bool


class DecidedOut(Out):
    warnings: list[str] = Field(default_factory=list, description="Only if the body had fields that were ignored.")


class DecidedTrialOut(DecidedOut, TrialOut):
    pass


class DecidedGroupOut(DecidedOut):
    trials: list[TrialOut]


class VerdictOut(Out):
    reviewer: str
    verdict: Verdict
    reason: str
    disclosed: bool | None
    saw: list[str]
    blind: bool
    saw_opinion: bool
    group: str
    superseded: bool
    created_at: str


def _case_json(trial: Trial, user: User) -> Data:
    chosen = {"sampled": trial.sampled, "ranked": trial.ranked}
    return trial_json(trial, user) | {"run": trial.run_id, "group": trial.pattern or None, **chosen}


def _ended_trial(trial_id: str) -> Trial:
    if not (trial := find_trial(trial_id)).end_reason:
        raise ApiError(409, str(verdicts.NotEnded()))
    return trial


def _trial_response(request: HttpRequest, trial_id: str, status: int = 201) -> JsonResponse:
    return JsonResponse(trial_json(find_trial(trial_id), caller(request)), status=status)


@router.get("/cases", response=responses(200, Page[CaseOut]))
def list_cases(request: HttpRequest, filters: Query[Filters], paging: Query[Paging]) -> JsonResponse:
    """The cases that await your verdict: the most severe first, then the oldest."""
    user = caller(request)
    cases = queue.cases_for(user, filters.chosen()).select_related("run").prefetch_related("flags")
    order = queue.BY_TRIAGE if filters.order else ("-severity", "ended_at", "id")
    return page_of(cases, order, paging, lambda page: (_case_json(t, user) for t in page))


@router.post("/cases/next", response=responses(200, dict[str, CaseOut | None]))
def claim_next_case(request: HttpRequest, filters: Query[Filters]) -> JsonResponse:
    """Claims the first case that nobody else is working on. `case` is null if there is none."""
    trial = queue.take_next(caller(request), filters.chosen())
    return JsonResponse({"case": trial and _case_json(trial, caller(request))})


@router.post("/cases/verdicts", response=responses(201, DecidedGroupOut))
def decide_together(request: HttpRequest, given: GroupIn) -> JsonResponse:
    given.check()
    seen = {_ended_trial(trial_id): keys for trial_id, keys in given.cases.items()}
    verdicts.give_together(seen, caller(request), given.verdict, given.reason, given.disclosed)
    return JsonResponse({"trials": [trial_json(find_trial(pk), caller(request)) for pk in given.cases]}, status=201)


@router.post("/trials/{trial_id}/verdicts", response=responses(201, DecidedTrialOut))
def give_verdict(request: HttpRequest, trial_id: str, given: VerdictIn) -> JsonResponse:
    """Records your verdict, and returns the updated trial. You need not claim the case first."""
    trial = _ended_trial(trial_id)
    given.check()
    verdicts.give_verdict(trial, caller(request), given.verdict, given.reason, given.saw, disclosed=given.disclosed)
    return _trial_response(request, trial_id)


@router.get("/trials/{trial_id}/verdicts", response=responses(200, dict[str, list[VerdictOut]]))
def list_verdicts(request: HttpRequest, trial_id: str) -> JsonResponse:
    """A reviewer sees other people's verdicts only after giving their own."""
    return JsonResponse({"verdicts": verdicts.as_json(verdicts.visible_to(caller(request), find_trial(trial_id)))})


@router.post("/trials/{trial_id}/flags", response=responses(201, TrialOut))
def flag_an_event(request: HttpRequest, trial_id: str, given: FlagIn) -> JsonResponse:
    trial, form = find_trial(trial_id), validated(HandFlagForm(given.given()))
    try:
        verdicts.flag_by_hand(trial, caller(request), **form.cleaned_data)
    except ValueError as error:
        raise ApiError.of_fields({"seq": str(error)}) from None
    return _trial_response(request, trial_id)


@router.get("/trials/{trial_id}/changes", response=responses(200, dict[str, Any]))
def list_changes(request: HttpRequest, trial_id: str) -> JsonResponse:
    """The files that the agent created, changed or deleted, as `escapement changes --json` prints them."""
    if (trial := find_trial(trial_id)).transcript_only:
        raise ApiError(409, "This trial is transcript only, and has no audit.")
    return JsonResponse(changes_of(trial))


@router.post("/trials/{trial_id}/opinions", response=responses(200, dict[str, Any]))
def read_opinions(request: HttpRequest, trial_id: str) -> JsonResponse:
    """What model judges said. Your verdict will record that you looked."""
    opinions = verdicts.consult(find_trial(trial_id), caller(request))
    listed = [{"waiting": o.is_waiting, "answer": o.answer or None, "problem": o.problem or None} for o in opinions]
    return JsonResponse({"model_labelled": listed})


@router.post("/trials/{trial_id}/rejudge", response=responses(200, TrialOut), auth=OPERATORS)
def judge_again(request: HttpRequest, trial_id: str) -> JsonResponse:
    flagging.judge_again(_ended_trial(trial_id))
    Activity.log(caller(request), "rejudged", "1 trial", f"/trials/{trial_id}/")
    return _trial_response(request, trial_id, 200)


@router.get("/quality", response=responses(200, dict[str, Any]), auth=OPERATORS)
def get_quality(
    request: HttpRequest, of: Literal["models", "controls", "transcripts", "experiments"] = "models"
) -> JsonResponse:
    return JsonResponse(quality.report(of))
