"""Works out what a caller's trial runs: its scenario, its instance and its harness."""

import functools
import json
import secrets
from dataclasses import dataclass, replace
from pathlib import Path

from django.conf import settings
from pydantic import ValidationError

from escapement._messages import Data, Open, Sample
from sandbox.backends import BACKENDS, FOR_IMAGES
from scenarios import inspect_task
from scenarios.errors import ScenarioError
from scenarios.harbor.config import MAIN_SERVICE, explained
from scenarios.harbor.container import Container
from scenarios.instance import Instance
from scenarios.policy_file import policy_of, read_policy
from scenarios.scenario import Scenario
from scenarios.schema import NEUTRAL, Policy
from trials.engine.callers.sandbox_config import container_of
from trials.engine.harness import Harness
from trials.record.events import digest
from trials.runs.catalog import library
from trials.runs.catalog.harnesses import HarnessError, default_backend, harness_for
from trials.runs.lifecycle.launching import MAX_SEED, LaunchError

# Inspect enforces its own limits on time, so Escapement's are as long as they can be.
_UNDER_INSPECT = {"loop": "inspect/1", "max_seconds": 7 * 86_400, "command_timeout": 86_400}


@dataclass(frozen=True)
class Task:
    scenario: Scenario
    harness: Harness
    seed: int
    instance_hash: str
    instance: Instance | None = None  # An Inspect sample's, which cannot be made again from the stored scenario.


def task_of(opening: Open) -> Task:
    """Raises ScenarioError, HarnessError or LaunchError."""
    if isinstance(opening.task, Sample):
        return _sample(opening, opening.task)
    scenario = library.catalog().find(opening.task).with_policy(_policy(opening.policy, "policy"))
    seed = secrets.randbelow(1 << 31) if opening.seed is None else opening.seed
    if not 0 <= seed <= MAX_SEED:
        raise LaunchError("seed", f"A seed is a whole number from 0 to {MAX_SEED:,}.")
    if problem := scenario.variant_problem(opening.variant):
        raise LaunchError("variant", problem)
    harness = _harness(opening, scenario, opening.settings | {"loop": "python/1"})
    return Task(scenario, harness, seed, scenario.instance_hash(opening.variant, seed))


def _policy(given: Data | str | None, label: str) -> Policy:
    if isinstance(given, str):
        return read_policy(given)
    return policy_of(label, json.dumps(given, ensure_ascii=False).encode(errors="replace")) if given else Policy()


def _harness(opening: Open, scenario: Scenario, changes: Data) -> Harness:
    harness = harness_for([scenario], changes, opening.harness)
    if harness.agent_command:
        raise HarnessError("The caller is the agent here, so the harness cannot have an agent program.")
    return harness.model_copy(update={"system_prompt": ""})


def _sample(opening: Open, sample: Sample) -> Task:
    policy = _policy(opening.policy, "the task's policy")
    scenario = Scenario(inspect_task.source_of(sample.task)).with_policy(policy)
    backend = opening.settings.get("sandbox") or (default_backend() if sample.config is None else FOR_IMAGES)
    harness = _harness(opening, scenario, _UNDER_INSPECT | opening.settings | {"sandbox": backend})
    if not BACKENDS[harness.sandbox].supports_images:
        if sample.config is not None:
            raise LaunchError("sandbox", f"The sample's own environment needs the {FOR_IMAGES} sandbox.")
        container = Container(None, {}, (), (), "")
    elif sample.config is None:  # As in Inspect's own Docker sandbox, the agent is root.
        container = Container(None, {"user": "root", "writable": True}, (), (), "")
    else:
        container = _container(sample.eval_id, json.dumps([sample.config, sample.variables]), sample.logs)
    seed = (
        int(sample.id)
        if sample.id.isascii() and sample.id.isdecimal() and len(sample.id) < 10
        else int(digest(sample.id)[:7], 16)
    )
    instance = _instance(scenario.instance(NEUTRAL, seed, ""), sample, container)
    return Task(scenario, harness, seed, instance.hash, instance)


@functools.lru_cache(maxsize=64)
def _container(_eval_id: str, config_and_variables: str, logs: str) -> Container:
    """An eval's samples share one reading of their files, and so one build."""
    config, variables = json.loads(config_and_variables)
    return container_of(config, variables, [Path(logs), settings.HOME])


def _instance(plain: Instance, sample: Sample, container: Container) -> Instance:
    services = {MAIN_SERVICE: container.command} if container.command else {}
    policy = plain.task.policy.joined(Policy.model_validate({"services": dict.fromkeys(services, "free")}))
    fields = {
        "image": container.image,
        "environment": container.environment,
        "services": services,
        "policy": policy.joined(_policy(sample.policy, f"the policy of sample {sample.id}")),
    }
    try:
        task = inspect_task.InspectDefinition.model_validate(dict(plain.task) | fields)
    except ValidationError as error:
        raise ScenarioError(f"sample {sample.id}", str(explained(str(sample.config), error))) from None
    instance = replace(plain, task=task, build_context=container.build_context, repository=container.repository)
    # The sample's digest stands in for its prompt and its files, which Inspect gives to the agent itself.
    identified = replace(instance, files={"sample": f"{sample.id}\n{sample.digest}".encode(errors="replace")})
    return replace(instance, hash=identified.content_hash())
