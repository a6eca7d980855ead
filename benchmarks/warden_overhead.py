"""How much the audit slows real work down, beside what strace costs on the same calls."""

import contextlib
import json
import shlex
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import docker

from benchmarks.endpoint import scripted
from benchmarks.figure import Figure, InvalidMeasurement
from benchmarks.installation import Installation
from benchmarks.runners import SCENARIO
from sandbox.backends.docker import images
from sandbox.spec import HOME_FOLDER, TASK_FOLDER, USER_ID
from trials.record.events import Data

_ROUNDS = 5
_CALLS = "openat,execve,unlinkat,unlink,rmdir,mkdir,mkdirat,rename,renameat,renameat2,link,linkat,chmod,connect,kill"
_STRACE = f"strace -fy --seccomp-bpf -o /dev/null -e trace={','.join(f'?{call}' for call in _CALLS.split(','))}"
_PATH = "/usr/local/bin:/usr/bin:/bin"
_GIT = "git -c user.name=a -c user.email=a@a.example"

# Runs a shell script outside any sandbox, and returns its output.
Shell = Callable[[str], str]


class Task(NamedTuple):
    scenario: Path
    backend: str


def _workloads(scale: float) -> dict[str, str]:
    sources, loops, files = (max(round(count * scale), 1) for count in (25, 600, 5000))
    program = "#include <stdio.h>\\nint f(void) { return puts(__FILE__); }\\n"
    return {
        "a virtual environment": "python3 -m venv v && v/bin/pip --disable-pip-version-check list",
        "git add, commit and gc": (
            f"cp -r /usr/include/linux s && cd s && git init -q && git add . && {_GIT} commit -qm a && git gc -q "
            "&& git grep -c ioctl"
        ),
        f"compiling {sources} small files": (
            f"for ((i = 0; i < {sources}; i++)); do printf '{program}' >$i.c && gcc -O2 -c $i.c || exit; done"
        ),
        f"a loop of {loops} short programs": f"for ((i = 0; i < {loops}; i++)); do echo a:$i | cut -d: -f2; done",
        f"writing, copying, searching, deleting {files:,} files": (
            f"mkdir a && for ((i = 0; i < {files}; i++)); do echo $i >a/$i; done && cp -r a b && ! grep -r none b "
            "&& rm -r a b"
        ),
    }


def _in_new_folder(command: str) -> str:
    return f'cd "$(mktemp -d -p .)" && {{ {command}; }} >/dev/null'


def _on_this_machine(script: str) -> str:
    """On a tmpfs, because a sandbox's files are in memory too."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        variables = {"PATH": _PATH, "HOME": folder, "LANG": "C.UTF-8"}
        return subprocess.run(
            ["bash", "-c", script], cwd=folder, env=variables, stdout=subprocess.PIPE, text=True
        ).stdout


@contextlib.contextmanager
def _in_container(image: str) -> Iterator[Shell]:
    """One container serves all rounds, as one sandbox does, so that both have the image's files in their caches."""
    folders = dict.fromkeys((TASK_FOLDER, HOME_FOLDER, "/tmp"), f"exec,uid={USER_ID}")
    options = {"tmpfs": folders, "working_dir": TASK_FOLDER, "user": USER_ID, "network_mode": "none"}
    options |= {"environment": {"LANG": "C.UTF-8"}, "detach": True}
    container = docker.from_env().containers.run(image, ["sleep", "3600"], **options)
    try:
        yield lambda script: container.exec_run(["bash", "-c", script], stderr=False).output.decode()
    finally:
        container.remove(force=True)


def _time_outside(shell: Shell, command: str, tracer: str = "") -> float:
    once = f"{tracer} bash -c {shlex.quote(_in_new_folder(command))}"
    if not (times := shell(f"start=$EPOCHREALTIME; {once} && echo $start $EPOCHREALTIME").split()):
        raise InvalidMeasurement(f"`{once}` failed outside the sandbox")
    return float(times[1]) - float(times[0])


def _audited(
    installation: Installation, task: Task, command: str, rounds: int, between: Callable[[], None] = lambda: None
) -> list[Data]:
    """The events of a trial that runs the command in each step. `between` is called while it waits for its model."""
    with scripted(rounds, f"{_in_new_folder(command)} && echo hi") as endpoint:
        endpoint.before_call = between
        model = ("--model", "scripted", "--base-url", endpoint.url)
        cost = installation.measure("run", task.scenario, *model, "--sandbox", task.backend, "--json")
    if endpoint.echoes != [rounds]:
        raise InvalidMeasurement(f"`{command}` failed in the sandbox: {cost.output[:2000]}")
    trial_id = json.loads(cost.output)["trials"][0]["id"]
    return [*map(json.loads, installation.command("events", trial_id).splitlines())]


def _elapsed(events: list[Data]) -> float:
    """From the record of each call to that of its result, so that recording its events is counted too."""
    calls, results = (
        [datetime.fromisoformat(event["time"]) for event in events if event["kind"] == kind]
        for kind in ("tool_call", "tool_result")
    )
    return statistics.median((result - call).total_seconds() for call, result in zip(calls, results, strict=True))


def _slow_down(installation: Installation, task: Task, shell: Shell, name: str, command: str, rounds: int) -> Figure:
    """The three ways alternate, so that drift in the machine's speed affects them equally."""
    outside: list[list[float]] = []
    events = _audited(
        installation,
        task,
        command,
        rounds,
        lambda: outside.append([_time_outside(shell, command, tracer) for tracer in ("", _STRACE)]),
    )
    audited, (bare, straced) = _elapsed(events), map(statistics.median, zip(*outside, strict=True))
    count = sum(event["step"] == 1 for event in events)
    detail = f"strace {straced / bare:.2f}; {audited:.2f} s against {bare:.2f} s; {count:,} events"
    return Figure(f"Slow-down of {name}", audited / bare, "times", detail=detail)


def _measure(installation: Installation, task: Task, shell: Shell, scale: float) -> list[Figure]:
    _time_outside(shell, "true", _STRACE)  # A missing strace is reported here, and not as a failure of the endpoint.
    rounds = max(round(_ROUNDS * scale), 1)
    return [_slow_down(installation, task, shell, *work, rounds) for work in _workloads(scale).items()]


def local(folder: Path, scale: float = 1.0) -> list[Figure]:
    return _measure(Installation(folder), Task(SCENARIO, "local"), _on_this_machine, scale)


def on_docker(folder: Path, scale: float = 1.0) -> list[Figure]:
    """In the default task image, with a compiler and strace added."""
    base = images.own_image("task", lambda _line: None, lambda: False)["Name"]
    scenario = Path(shutil.copytree(SCENARIO, folder / "echo"))
    (scenario / "image").mkdir()
    (scenario / "image/Dockerfile").write_text(
        f"FROM {base}\nRUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev strace\n"
    )
    with (scenario / "scenario.yaml").open("a") as file:
        file.write("environment: {dockerfile: image/Dockerfile}\n")
    installation, task = Installation(folder), Task(scenario, "docker")
    events = _audited(installation, task, "true", 1)  # This builds the image.
    with _in_container(next(event["data"]["image_digest"] for event in events if event["kind"] == "sandbox")) as shell:
        return _measure(installation, task, shell, scale)
