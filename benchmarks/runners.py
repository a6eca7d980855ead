"""Runs a workload through the command line of Escapement or Inspect AI, and checks that every step ran."""

import json
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cost import Cost, measure_command
from benchmarks.endpoint import Endpoint, scripted
from benchmarks.figure import InvalidMeasurement
from benchmarks.installation import Installation

_HERE = Path(__file__).resolve().parent
SCENARIO = _HERE / "echo"


@dataclass(frozen=True)
class Workload:
    trials: int
    steps: int
    concurrency: int = 10
    image: str = ""  # If set, both tools run their commands in Docker with this image.
    chunks: int = 0  # Further words in each reply, which are streamed one by one.


def run_arguments(work: Workload, endpoint: Endpoint) -> list[object]:
    sandbox = ("--sandbox", "docker", "--image", work.image) if work.image else ()
    sizes = ("-n", work.trials, "--concurrency", work.concurrency, "--max-steps", work.steps + 1)
    return ["run", SCENARIO, "--model", "scripted", "--base-url", endpoint.url, *sizes, *sandbox, "--json"]


def run_escapement(work: Workload, installation: Installation) -> Cost:
    with scripted(work.steps, chunks=work.chunks) as endpoint:
        cost = installation.measure(*run_arguments(work, endpoint))
    _check_outputs(work, endpoint, cost)
    if (outcomes := {trial["outcome"] for trial in json.loads(cost.output)["trials"]}) != {"passed"}:
        raise InvalidMeasurement(f"the trials' outcomes are {outcomes}")
    return cost


def run_inspect(work: Workload, folder: Path) -> Cost:
    home = Path(tempfile.mkdtemp(dir=folder))
    shutil.copy(_HERE / "inspect_task.py", home)
    command: list[object] = [Path(sys.executable).with_name("inspect"), "eval", "inspect_task.py", "--display", "none"]
    command += ["--model", "openai-api/scripted/scripted", "-T", f"trials={work.trials}"]
    for limit in ("connections", "samples", "sandboxes", "subprocesses"):
        command += [f"--max-{limit}", work.concurrency]
    if work.chunks:
        command += ["-M", "stream=true"]
    if work.image:
        command += ["-T", f"compose={_compose_file(home, work.image)}"]
    inherited = {name: value for name, value in os.environ.items() if name.startswith(("PATH", "DOCKER_", "LANG"))}
    with scripted(work.steps, chunks=work.chunks) as endpoint:
        address = {"SCRIPTED_BASE_URL": endpoint.url, "SCRIPTED_API_KEY": "none"}
        cost = measure_command(command, inherited | address | {"HOME": str(home)}, home)
    _check_outputs(work, endpoint, cost)
    return cost


def _compose_file(home: Path, image: str) -> Path:
    """Write Inspect's default Compose file with our image.

    Inspect runs with an empty home, so Compose is linked into it in case the plug-in is not installed system-wide.
    """
    if program := shutil.which("docker-compose"):
        (plugins := home / ".docker/cli-plugins").mkdir(parents=True)
        (plugins / "docker-compose").symlink_to(program)
    service = {"image": image, "x-local": True, "command": "tail -f /dev/null", "init": True}
    service |= {"network_mode": "none", "stop_grace_period": "1s"}
    (file := home / "compose.yaml").write_text(json.dumps({"services": {"default": service}}))
    return file


def _check_outputs(work: Workload, endpoint: Endpoint, cost: Cost) -> None:
    if endpoint.echoes != [work.steps] * work.trials:
        raise InvalidMeasurement(
            f"{work} gave the model these counts of outputs: {endpoint.echoes}\n{cost.output[-2000:]}"
        )
