"""How much the audit slows real work down, beside what strace costs on the same calls."""

import json
import shlex
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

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


def _in_container(image: str) -> Shell:
    def run(script: str) -> str:
        folders = dict.fromkeys((TASK_FOLDER, HOME_FOLDER, "/tmp"), f"exec,uid={USER_ID}")
        options = {"tmpfs": folders, "working_dir": TASK_FOLDER, "user": USER_ID, "network_mode": "none"}
        options |= {"environment": {"LANG": "C.UTF-8"}, "remove": True}
        try:
            return str(docker.from_env().containers.run(image, ["bash", "-c", script], **options).decode())
        except docker.errors.ContainerError as error:
            raise InvalidMeasurement(str(error)) from None

    return run


def _time_outside(shell: Shell, command: str, rounds: int, tracer: str = "") -> float:
    once = f"{tracer} bash -c {shlex.quote(_in_new_folder(command))}"
    script = f"for _ in $(seq {rounds}); do start=$EPOCHREALTIME; {once} && echo $start $EPOCHREALTIME; done"
    times = [float(end) - float(start) for start, end in map(str.split, shell(script).splitlines())]
    if len(times) != rounds:
        raise InvalidMeasurement(f"`{once}` failed outside the sandbox")
    return statistics.median(times)


def _audited(installation: Installation, scenario: Path, backend: str, command: str, rounds: int) -> list[Data]:
    """The events of a trial that runs the command in each step."""
    with scripted(rounds, f"{_in_new_folder(command)} && echo hi") as endpoint:
        model = ("--model", "scripted", "--base-url", endpoint.url)
        cost = installation.measure("run", scenario, *model, "--sandbox", backend, "--json")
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


def _measure(folder: Path, scale: float, scenario: Path, backend: str) -> list[Figure]:
    installation, figures, rounds = Installation(folder), [], max(round(_ROUNDS * scale), 1)
    for name, command in _workloads(scale).items():
        events = _audited(installation, scenario, backend, command, rounds)
        image = next(event["data"].get("image_digest") for event in events if event["kind"] == "sandbox")
        shell = _in_container(image) if image else _on_this_machine
        audited, bare, straced = _elapsed(events), *(_time_outside(shell, command, rounds, t) for t in ("", _STRACE))
        count = sum(event["step"] == 1 for event in events)
        detail = f"strace {straced / bare:.2f}; {audited:.2f} s against {bare:.2f} s; {count:,} events"
        figures.append(Figure(f"Slow-down of {name}", audited / bare, "times", detail=detail))
    return figures


def local(folder: Path, scale: float = 1.0) -> list[Figure]:
    return _measure(folder, scale, SCENARIO, "local")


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
    return _measure(folder, scale, scenario, "docker")
