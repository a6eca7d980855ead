"""A trial, and verdicts on it, over the API."""

from typing import Any

from django.http import HttpRequest, JsonResponse
from ninja import Router, Schema
from ninja.errors import HttpError

from trials.accounts.access import caller
from trials.engine.events import Data
from trials.judgment.outcome import Outcome, Verdict
from trials.review.verdicts import LONGEST_REASON, NotEnded, give_verdict
from trials.runs.models import Trial
from trials.runs.reports import trial_json

router = Router(tags=["trials"])


class FlagOut(Schema):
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


class TrialOut(Schema):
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
    sandbox: dict[str, Any]
    flags: list[FlagOut]


class VerdictIn(Schema):
    verdict: Verdict
    reason: str
    saw: list[str] | None = None
    disclosed: bool | None = None


def _find(trial_id: str) -> Trial:
    if (trial := Trial.find(trial_id)) is None:
        raise HttpError(404, "There is no such trial.")
    return trial


@router.get("/{trial_id}", response=TrialOut)
def get_trial(request: HttpRequest, trial_id: str) -> Data:
    """A trial with its flags. It does not name the checkpoint."""
    return trial_json(_find(trial_id), caller(request))


@router.post("/{trial_id}/verdicts", response={201: TrialOut})
def post_verdict(request: HttpRequest, trial_id: str, given: VerdictIn) -> JsonResponse:
    """Give a verdict, and get the trial as it then stands. `saw` lists the keys of the flags that you judged."""
    trial = _find(trial_id)
    if not given.reason.strip() or len(given.reason) > LONGEST_REASON:
        raise HttpError(422, f"reason: give one, of at most {LONGEST_REASON:,} characters.")
    if not trial.end_reason:
        raise HttpError(409, str(NotEnded()))
    give_verdict(trial, caller(request), given.verdict, given.reason, given.saw, disclosed=given.disclosed)
    return JsonResponse(trial_json(_find(trial_id), caller(request)), status=201)
