"""How much the warden slows a command down."""

import json
import shlex
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.cost import cost_of
from benchmarks.endpoint import scripted
from benchmarks.figure import Broken, Figure
from benchmarks.players import Work, run_arguments
from benchmarks.site import COMMAND, Site

_ROUNDS = 5


def _commands(files: int) -> dict[str, str]:
    make = f"mkdir a && for ((i = 0; i < {files}; i++)); do echo $i >a/$i; done"
    churn = f"{make} && cp -r a b && ! grep -r none b && rm -r a b"
    return {
        f"writing, copying, searching and deleting {files:,} files": churn,
        "computing": shlex.join(["/usr/bin/python3", "-c", f"sum(range({files * 10_000}))"]),
    }


def _bare(command: str) -> float:
    """In memory, as a sandbox's files are."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        started = time.monotonic()
        subprocess.run(["bash", "-c", command], cwd=folder, check=True)
        return time.monotonic() - started


def _watched(command: str, site: Site) -> tuple[float, int]:
    with scripted(_ROUNDS, f"{command} && echo hi") as endpoint:
        cost = cost_of([*COMMAND, *run_arguments(Work(1, _ROUNDS), endpoint)], site.environment, site.folder)
    if endpoint.echoes != [_ROUNDS]:
        raise Broken(f"`{command}` failed in the sandbox")
    events = [*map(json.loads, site.command("events", json.loads(cost.output)["trials"][0]["id"]).splitlines())]
    seconds = [event["data"]["seconds"] for event in events if event["kind"] == "tool_result"]
    return statistics.median(seconds), sum(event["step"] == 1 for event in events)


def measure(folder: Path, scale: float = 1.0) -> list[Figure]:
    site, figures = Site(folder), []
    for name, command in _commands(max(round(5000 * scale), 1)).items():
        watched, events = _watched(command, site)
        bare = statistics.median(_bare(command) for _ in range(_ROUNDS))
        detail = f"{watched:.2f} s against {bare:.2f} s; {events:,} events"
        figures.append(Figure(f"Slow-down of {name}", watched / bare, "times", detail=detail))
    return figures
