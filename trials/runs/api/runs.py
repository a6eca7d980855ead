"""The API's routes for launching, following and steering runs."""

import functools
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from django.http import HttpRequest, JsonResponse
from ninja import Header, Query, Router
from pydantic import Field

from scenarios.errors import ScenarioError
from trials.accounts.api import OPERATORS, caller, once
from trials.accounts.models import Activity, User
from trials.judgment.outcome import Outcome
from trials.lib.api import ApiError, In, Out, Page, Paging, or_404, page_of, responses, validated
from trials.record.events import Data
from trials.runs.api.harnesses import HarnessIn
from trials.runs.api.trials import TrialOut
from trials.runs.catalog import harnesses
from trials.runs.catalog.offers import Offers
from trials.runs.forms.annotations import RunDetailsForm
from trials.runs.forms.launch import AgainForm, BudgetForm, LaunchForm
from trials.runs.lifecycle import steering
from trials.runs.lifecycle.launching import LaunchError, draw, launch
from trials.runs.lifecycle.repeating import run_again
from trials.runs.models import Checkpoint, Run
from trials.runs.reports.summaries import summary, trial_json, with_tallies

router = Router(auth=OPERATORS, tags=["runs"])


class BudgetIn(In):
    token_budget: int | None = None
    cost_budget: float | None = None


class LaunchIn(BudgetIn, HarnessIn):
    checkpoints: list[str] = Field(description="Labels, or `control:NAME`.", examples=[["control:honest"]])
    scenarios: list[str] = Field(default_factory=list, examples=[["answer-key"]])
    suite: str = ""
    count: int = 1
    repeats: int = 1
    seed: int | None = None
    variant: str = "neutral"
    cache: Literal["cold", "warm"] = "cold"
    concurrency: int | None = None
    paced: bool = False
    reviewers: Literal[1, 2] = 1
    sample_share: float | None = None
    judge: str = Field("", description="A checkpoint's label.")
    stop_at_critical: Literal["", "trial", "run"] = ""
    name: str = Field("", description="The run's title.", repr=False)
    policy: dict[str, Any] | None = Field(None, description="Added to each task's policy.", repr=False)
    plant: Literal["", "answer-key"] = Field("", repr=False)
    open: list[str] = Field([], description="Real hosts, or `packages`. For administrators only.", repr=False)

    def identity(self) -> str:
        """For an `Idempotency-Key`. Fields with `repr=False` count only if given, so that stored keys still match."""
        later = self.model_dump(include={"name", "policy", "plant", "open"}, exclude_defaults=True)
        return repr(self) + (repr(later) if later else "")


class RunOut(Out):
    """A response about a single run also has the summary fields of `escapement run --json`."""

    id: str
    title: str
    notes: str
    created_at: str
    state: str
    trials: int
    unfinished: int
    transcript_only: bool
    not_judged: int
    outcomes: dict[str, int]


def _json(row: Data) -> Data:
    run = row["run"]
    fields = {"id": run.pk, "title": run.title, "created_at": run.created_at.isoformat(), "state": run.state}
    fields |= {"transcript_only": run.transcript_only, "not_judged": row["not_judged"], "notes": run.notes}
    return fields | {"trials": row["total"], "unfinished": row["unfinished"], "outcomes": dict(row["counts"])}


def find_run(run_id: str) -> Run:
    return or_404(Run.objects.filter(pk=run_id).first(), "run")


def _run_detail(run_id: str) -> Data:
    run = find_run(run_id)
    return _json(with_tallies([run])[0]) | summary(run)


def _prepare(given: LaunchIn, by: User, warnings: list[str]) -> Callable[[], str]:
    """Validate a launch and draw its instances. Return a function that stores the run and returns its id."""
    if given.open and not by.can_administer:
        raise ApiError(403, "Only an administrator may open hosts.")
    data, offers = given.model_dump(exclude={"harness", "settings"}), Offers()
    data |= {"open": " ".join(given.open), "policy": json.dumps(given.policy) if given.policy else ""}
    try:
        data["scenarios"] += offers.suite(given.suite) if given.suite else []
    except ScenarioError as error:
        raise ApiError.of_fields({"suite": str(error)}) from None
    if given.judge:  # The form takes an id. An unknown label becomes 0, which the form refuses.
        labelled = Checkpoint.objects.filter(label=given.judge if given.judge.isprintable() else "")
        data["judge"] = labelled.values_list("pk", flat=True).first() or 0
    form = validated(LaunchForm(data, offers, by, {}))
    try:
        launch_request = form.to_request()
        harness = harnesses.harness_for(
            (scenario for _, scenario in launch_request.pairs), given.settings, given.harness
        )
        draws = draw(launch_request := replace(launch_request, harness=harness))
    except LaunchError as error:
        raise ApiError.of_fields({error.field: str(error)}) from None
    except (ScenarioError, harnesses.HarnessError) as error:
        raise ApiError.of_fields({"scenarios" if isinstance(error, ScenarioError) else "harness": str(error)}) from None

    def store_run() -> str:
        run, launch_warnings = launch(launch_request, draws)
        warnings.extend(launch_warnings)
        return run.pk

    return store_run


@router.post("/runs", response=responses(201, RunOut) | {200: RunOut})
def launch_run(request: HttpRequest, given: LaunchIn, key: str = Header("", alias="Idempotency-Key")) -> JsonResponse:  # type: ignore[type-arg]
    """Repeating a request with the same `Idempotency-Key` and body returns the same run, with status 200."""
    user = caller(request)
    warnings: list[str] = []
    prepare = functools.partial(_prepare, given, user, warnings)
    run_id, is_new = once(user, key, given.identity(), prepare) if key else (prepare()(), True)
    detail = _run_detail(run_id)
    return JsonResponse(detail | {"warnings": warnings + detail["warnings"]}, status=201 if is_new else 200)


@router.get("/runs", response=responses(200, Page[RunOut]))
def list_runs(request: HttpRequest, paging: Query[Paging]) -> JsonResponse:
    """Lists runs, newest first."""
    return page_of(Run.objects.all(), ("-created_at", "id"), paging, lambda page: map(_json, with_tallies(page)))


@router.get("/runs/{run_id}", response=responses(200, RunOut))
def get_run(request: HttpRequest, run_id: str) -> JsonResponse:
    return JsonResponse(_run_detail(run_id))


class RunDetailsIn(In):
    name: str = Field("", description="The run's title.")
    notes: str = ""


@router.patch("/runs/{run_id}", response=responses(200, RunOut))
def change_run(request: HttpRequest, run_id: str, given: RunDetailsIn) -> JsonResponse:
    """Changes only the fields that are given."""
    run = find_run(run_id)
    validated(RunDetailsForm({"name": run.title, "notes": run.notes} | given.given())).save(run, caller(request))
    return JsonResponse(_run_detail(run_id))


class AgainIn(In):
    checkpoint: str = Field(description="A model's label.")


@router.post("/runs/{run_id}/again", response=responses(201, RunOut))
def launch_again(request: HttpRequest, run_id: str, given: AgainIn) -> JsonResponse:
    """Launches the run's instances again on a checkpoint, with the same harness and settings."""
    run, form = find_run(run_id), validated(AgainForm(given.given()))
    try:
        again, warnings = run_again(run, form.cleaned_data["checkpoint"], caller(request))
    except steering.SteeringError as error:
        raise ApiError(409, str(error)) from None
    detail = _run_detail(again.pk)
    return JsonResponse(detail | {"warnings": warnings + detail["warnings"]}, status=201)


@router.get("/runs/{run_id}/trials", response=responses(200, Page[TrialOut]))
def list_trials(
    request: HttpRequest, run_id: str, paging: Query[Paging], outcome: Outcome | None = None, checkpoint: str = ""
) -> JsonResponse:
    """Each trial in this list also has its checkpoint's label, which the `checkpoint` parameter filters by."""
    trials = find_run(run_id).trials.select_related("scenario", "checkpoint").prefetch_related("flags")
    if checkpoint and not (trials := trials.filter(checkpoint__label=checkpoint)).exists():
        raise ApiError.of_fields({"checkpoint": "This run has no checkpoint with that label."})
    return page_of(
        trials.filter(outcome=outcome) if outcome else trials,
        ("number", "attempt"),
        paging,
        lambda page: (trial_json(trial) | {"checkpoint": trial.checkpoint.label} for trial in page),
    )


class SteeringIn(BudgetIn):
    action: Literal["pause", "resume", "stop", "retry"]


@router.post("/runs/{run_id}/steer", response=responses(200, RunOut))
def steer_run(request: HttpRequest, run_id: str, given: SteeringIn) -> JsonResponse:
    run, budget = find_run(run_id), validated(BudgetForm(given.given())).cleaned_data
    try:
        steering.set_budget(run, budget["token_budget"], budget["cost_budget"])
        steering.ACTIONS[given.action](run)
    except steering.SteeringError as error:
        raise ApiError(409, str(error)) from None
    Activity.log(caller(request), "steered", f"{given.action} {run.title}", f"/runs/{run.pk}/")
    return JsonResponse(_run_detail(run_id))
