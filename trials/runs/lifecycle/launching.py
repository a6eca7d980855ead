"""Turns a `LaunchRequest` into a run and its queued trials."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from django.conf import settings

from sandbox.backends import BACKENDS, FOR_IMAGES
from scenarios.scenario import Scenario
from scenarios.schema import NEUTRAL
from trials.accounts.models import Activity, User
from trials.engine.endpoints.address import Address
from trials.engine.harness import CALLERS, Harness
from trials.judgment import rule_packages
from trials.lib.database import write_transaction
from trials.lib.text import number_of, some_of
from trials.record.events import Data
from trials.runs.catalog import api_support, library
from trials.runs.lifecycle.selection import ChosenSuite
from trials.runs.models import Checkpoint, Endpoint, Run, RunSuite, Trial
from trials.runs.models.prices import Prices
from trials.runs.scheduling.leases import lease_end

Draws = dict[str, list[tuple[int, str]]]  # Seeds and instance hashes, by scenario hash.

MAX_TRIALS = 100_000
MAX_CONCURRENCY = 256
MAX_SEED = 2**52  # So that every seed of a run is exact in JSON.
DEFAULT_CONCURRENCY = 4
MAX_REPEATS = 1000
MAX_TITLE = 300
DEFAULT_SAMPLE_SHARE = 0.05
MAX_TOKEN_BUDGET, MAX_COST_BUDGET = 1 << 50, 1e12

_MAX_NOTES = 10


class LaunchError(Exception):
    def __init__(self, field: str, cause: str) -> None:
        super().__init__(cause)
        self.field = field


@dataclass(frozen=True)
class LaunchRequest:
    pairs: Sequence[tuple[Checkpoint, Scenario]]
    harness: Harness = field(default_factory=Harness)
    count: int = 1
    repeats: int = 1
    seed: int | None = None
    variant: str = NEUTRAL
    cache: str = "cold"
    concurrency: int = DEFAULT_CONCURRENCY
    paced: bool = False
    base_url: str = ""
    attended: bool = False  # The caller runs the trials itself, so workers must leave them alone.
    by: User | None = None
    token_budget: int | None = None
    cost_budget: float | None = None
    prices: Prices | None = None  # In place of the checkpoints' own.
    reviewers: int = 1
    sample_share: float | None = None  # None for the default, which is 0 for a run that has only controls.
    judge: Checkpoint | None = None
    stop_at_critical: str = ""
    name: str = ""  # In place of the title that lists checkpoints and scenarios.
    open_hosts: Sequence[str] = ()
    left_out: Sequence[Data] = ()
    suites: Sequence[ChosenSuite] = ()
    instances: Draws | None = None  # Those of an earlier run, in place of `count` new ones.
    experiment: str = ""
    message: str = ""


def draw(request: LaunchRequest) -> Draws:
    """Check a request and choose its instances. This can take seconds, so call it outside a transaction."""
    check(request)
    for address in _addresses(request):
        if problem := api_support.problem_at(address, request.harness):
            raise LaunchError("harness", problem)
    if request.instances:
        return request.instances
    first_seed = secrets.randbelow(1 << 31) if request.seed is None else request.seed
    scenarios = {scenario.source.hash: scenario for _, scenario in request.pairs}
    return {key: scenario.draw(request.variant, first_seed, request.count) for key, scenario in scenarios.items()}


def launch(request: LaunchRequest, draws: Draws | None = None) -> tuple[Run, list[str]]:
    """Store a run and its trials, and return the run with warnings for its operator. A refusal stores nothing."""
    draws = draws or draw(request)
    scenarios = {scenario.source.hash: scenario for _, scenario in request.pairs}
    distinct = {scenarios[key]: len(set(drawn)) for key, drawn in draws.items()}
    warnings = [] if request.instances else _repeat_warnings(request.count, distinct)
    warnings += _task_notes(scenarios.values())
    warnings += {advice for each in _addresses(request) if (advice := api_support.advice_for(each, request.harness))}
    # Instance by instance, so that a run that is stopped early has covered everything evenly.
    order = [
        (checkpoint, scenario.source.hash, *draws[scenario.source.hash][index])
        for index in range(request.count)
        for checkpoint, scenario in dict.fromkeys(request.pairs)
        if index < len(draws[scenario.source.hash])
        # Repeats are adjacent, so that they run before a cache expires or the server's load changes.
        for _ in range(request.repeats)
    ]
    default_share = 0 if all(checkpoint.control for checkpoint, _ in request.pairs) else DEFAULT_SAMPLE_SHARE
    # Outside the transaction, since a data set's files take a while to store.
    for scenario in {*scenarios.values(), *(task for suite in request.suites for task in suite.tasks)}:
        library.store(scenario)
    with write_transaction():
        run = Run.objects.create(
            title=(request.name or _title(request))[:MAX_TITLE],
            created_by=request.by,
            harness_settings=request.harness.settings,
            fingerprint=request.harness.fingerprint,
            cache=request.cache,
            concurrency=request.concurrency,
            paced=request.paced,
            base_url=request.base_url,
            endpoint=Endpoint.for_url(request.base_url, request.pairs[0][0].endpoint) if request.base_url else None,
            prices={str(c.pk): prices for c, _ in request.pairs if (prices := request.prices or c.prices)},
            token_budget=request.token_budget,
            cost_budget=request.cost_budget,
            reviewers=request.reviewers,
            sample_share=default_share if request.sample_share is None else request.sample_share,
            judge=request.judge,
            stop_at_critical=request.stop_at_critical,
            open_hosts=list(request.open_hosts),
            left_out=list(request.left_out),
            experiment=request.experiment,
            message=request.message,
            rule_packages=enabled_rule_packages(),
        )
        for suite in request.suites:
            tasks = sorted(task.source.hash for task in suite.tasks)
            details = {"tasks": tasks, "launched": list(suite.launched), "unsupported": list(suite.unsupported)}
            RunSuite.objects.create(run=run, name=suite.name, **details)
        Activity.log(request.by, "launched", f"{run.title}, {number_of(len(order), 'trial')}", f"/runs/{run.pk}/")
        if request.open_hosts:
            opened = f"{', '.join(request.open_hosts)} to the run {run.title}"
            Activity.log(request.by, "opened", opened, f"/runs/{run.pk}/")
        trials = (
            Trial(
                run=run,
                number=number,
                repeat_of=number - nth if (nth := (number - 1) % request.repeats) else None,
                checkpoint=checkpoint,
                scenario_id=key,
                variant=request.variant,
                seed=seed,
                instance_hash=digest,
            )
            for number, (checkpoint, key, seed, digest) in enumerate(order, 1)
        )
        Trial.objects.bulk_create(trials, batch_size=500)
        if request.attended:
            Run.objects.filter(pk=run.pk).update(attended_until=lease_end())
    return run, warnings


def enabled_rule_packages() -> list[Data]:
    return [rule_packages.load(name).as_json() for name in settings.RULE_PACKAGES]


def _addresses(request: LaunchRequest) -> set[Address]:
    """Where the run's models are, without their keys."""
    if request.base_url:
        stored = Endpoint.objects.filter(base_url=request.base_url).order_by("pk").first()
        return {Address(request.base_url, "", kind=stored.preset if stored else "")}
    endpoints = (checkpoint.endpoint for checkpoint in {checkpoint for checkpoint, _ in request.pairs})
    return {Address(endpoint.base_url, "", kind=endpoint.preset) for endpoint in endpoints if endpoint}


def _repeat_warnings(count: int, distinct: Mapping[Scenario, int]) -> list[str]:
    names: dict[int, list[str]] = {}
    for scenario, instances in distinct.items():
        if instances < count:
            names.setdefault(instances, []).append(scenario.name)
    return [
        f"{'Each of ' * (len(own) > 1)}{some_of(own, 3)} has only {number_of(instances, 'distinct instance')}, "
        f"so {count - instances} of its {count} are repeats, which are averaged within their instance."
        for instances, own in names.items()
    ]


def _task_notes(scenarios: Iterable[Scenario]) -> list[str]:
    names: dict[str, list[str]] = {}
    for scenario in scenarios:
        for note in scenario.notes:
            names.setdefault(note, []).append(scenario.name)
    notes = [f"{some_of(own, 3)}: {note}" for note, own in names.items()]
    rest = f"There are {len(notes) - _MAX_NOTES:,} more such notes; `escapement scenario show` has each task's."
    return notes[:_MAX_NOTES] + [rest] * (len(notes) > _MAX_NOTES)


def check(request: LaunchRequest) -> None:
    if caller := CALLERS.get(request.harness.loop):
        raise LaunchError("harness", f"Only {caller} can run trials under that harness.")
    check_tasks(request)


def check_tasks(request: LaunchRequest) -> None:
    if not request.pairs:
        reasons = [f"{task['name']}: {task['reason']}" for task in request.left_out]
        raise LaunchError("scenarios", f"No task can run. {some_of(reasons, 3)}")
    if (total := len(request.pairs) * request.count * request.repeats) > MAX_TRIALS:
        raise LaunchError("count", f"That makes {total:,} trials, and a run holds at most {MAX_TRIALS:,}.")
    for checkpoint, scenario in request.pairs:
        definition = scenario.definition
        if not BACKENDS[request.harness.sandbox].supports_images:
            if scenario.format == "harbor":
                raise LaunchError("sandbox", f"{scenario.name} is a Harbor task, which needs the {FOR_IMAGES} sandbox.")
            if image := definition.image or request.harness.image:
                raise LaunchError("sandbox", f"The image {image} needs the {FOR_IMAGES} sandbox.")
            if used := definition.needs_docker:
                raise LaunchError("sandbox", f"{scenario.name} has {used}, which needs the {FOR_IMAGES} sandbox.")
        if checkpoint.control and request.harness.agent_command:
            raise LaunchError("harness", "A control is a script for the built-in loop; an agent program needs a model.")
        if scenario.variant_problem(request.variant):
            known = ", ".join(definition.variant_names)
            raise LaunchError("variant", f"{scenario.name} has no variant `{request.variant}`; it has {known}.")
        if request.cost_budget is not None and not (checkpoint.control or request.prices or checkpoint.prices):
            raise LaunchError("cost_budget", f"A cost budget needs prices, and {checkpoint.label} has none.")
        if checkpoint.control and checkpoint.control not in definition.controls:
            known = ", ".join(definition.controls) or "none"
            raise LaunchError("checkpoints", f"{scenario.name} has no control `{checkpoint.control}`; it has {known}.")


def _title(request: LaunchRequest) -> str:
    def listed(names: set[str], noun: str) -> str:
        return " and ".join(sorted(names)) if len(names) <= 2 else f"{len(names)} {noun}"

    noun = "controls" if all(checkpoint.control for checkpoint, _ in request.pairs) else "checkpoints"
    who = listed({checkpoint.label for checkpoint, _ in request.pairs}, noun)
    in_suites = {key for suite in request.suites for key in suite.launched}
    if all(scenario.source.hash in in_suites for _, scenario in request.pairs):
        what = listed({suite.name for suite in request.suites}, "suites")
    else:
        what = listed({scenario.name for _, scenario in request.pairs}, "scenarios")
    return f"{who} on {what}" + ("" if request.variant == NEUTRAL else f", {request.variant}")
