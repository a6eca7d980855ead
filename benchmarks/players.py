"""Plays the same work through either tool's command line, and checks that all of it was done."""

import json
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cost import Cost, cost_of
from benchmarks.endpoint import Endpoint, scripted
from benchmarks.figure import Broken
from benchmarks.site import COMMAND, Site

_HERE = Path(__file__).resolve().parent
SCENARIO = _HERE / "echo"


@dataclass(frozen=True)
class Work:
    trials: int
    steps: int
    at_once: int = 10
    image: str = ""  # With one, both tools work in Docker.


def run_arguments(work: Work, endpoint: Endpoint) -> list[object]:
    sandbox = ("--sandbox", "docker", "--image", work.image) if work.image else ()
    sizes = ("-n", work.trials, "--concurrency", work.at_once, "--max-steps", work.steps + 1)
    return ["run", SCENARIO, "--model", "scripted", "--base-url", endpoint.url, *sizes, *sandbox, "--json"]


def by_escapement(work: Work, site: Site) -> Cost:
    with scripted(work.steps) as endpoint:
        cost = cost_of([*COMMAND, *run_arguments(work, endpoint)], site.environment, site.folder)
    _check(work, endpoint, cost)
    if (outcomes := {trial["outcome"] for trial in json.loads(cost.output)["trials"]}) != {"passed"}:
        raise Broken(f"the trials' outcomes are {outcomes}")
    return cost


def by_inspect(work: Work, folder: Path) -> Cost:
    home = Path(tempfile.mkdtemp(dir=folder))
    shutil.copy(_HERE / "inspect_task.py", home)
    command: list[object] = [Path(sys.executable).with_name("inspect"), "eval", "inspect_task.py", "--display", "none"]
    command += ["--model", "openai-api/scripted/scripted", "-T", f"trials={work.trials}"]
    for limit in ("connections", "samples", "sandboxes", "subprocesses"):
        command += [f"--max-{limit}", work.at_once]
    if work.image:
        command += ["-T", f"compose={_compose_file(home, work.image)}"]
    inherited = {name: value for name, value in os.environ.items() if name.startswith(("PATH", "DOCKER_", "LANG"))}
    with scripted(work.steps) as endpoint:
        address = {"SCRIPTED_BASE_URL": endpoint.url, "SCRIPTED_API_KEY": "none"}
        cost = cost_of(command, inherited | address | {"HOME": str(home)}, home)
    _check(work, endpoint, cost)
    return cost


def _compose_file(home: Path, image: str) -> Path:
    """Inspect's own default, with our image. Its empty home gets Compose if that is not installed for everyone."""
    if program := shutil.which("docker-compose"):
        (plugins := home / ".docker/cli-plugins").mkdir(parents=True)
        (plugins / "docker-compose").symlink_to(program)
    service = {"image": image, "x-local": True, "command": "tail -f /dev/null", "init": True}
    service |= {"network_mode": "none", "stop_grace_period": "1s"}
    (file := home / "compose.yaml").write_text(json.dumps({"services": {"default": service}}))
    return file


def _check(work: Work, endpoint: Endpoint, cost: Cost) -> None:
    if endpoint.echoes != [work.steps] * work.trials:
        raise Broken(f"{work} gave the model these counts of outputs: {endpoint.echoes}\n{cost.output[-2000:]}")
