"""Measures how a trial's CPU time and memory grow with ten times the steps, events or uploaded bytes."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.cost import Cost
from benchmarks.endpoint import scripted
from benchmarks.figure import Figure, InvalidMeasurement
from benchmarks.installation import Installation
from benchmarks.runners import Workload, run_arguments, run_escapement


def _one_command(installation: Installation, command: str, outcome: str) -> Cost:
    with scripted(1, f"{command} && echo hi") as endpoint:
        arguments = [*run_arguments(Workload(1, 1), endpoint), "--command-timeout", 1200]
        cost = installation.measure(*arguments)
    if endpoint.echoes != [1] or json.loads(cost.output)["trials"][0]["outcome"] != outcome:
        raise InvalidMeasurement(f"`{command}` failed, or its trial had an unexpected outcome: {cost.output[:2000]}")
    return cost


def _growth(what: str, size: int, run: Callable[[int], Cost], base: Cost) -> Figure:
    small, large = run(size), run(10 * size)
    summaries = [f"{cost.cpu:.1f} s and {cost.peak_mb:.0f} MB" for cost in (small, large)]
    ratio = (large.cpu - base.cpu) / max(small.cpu - base.cpu, 0.01)
    return Figure(f"From {size:,} to {10 * size:,} {what}, CPU", ratio, "times", ", then ".join(summaries))


def measure(folder: Path, scale: float = 1.0) -> list[Figure]:
    """The cost of a one-step trial is subtracted from both sizes, so that start-up does not hide the growth."""
    installation = Installation(folder)
    base = min((run_escapement(Workload(1, 1), installation) for _ in range(3)), key=lambda cost: cost.cpu)

    def write(count: int) -> Cost:
        return _one_command(installation, f"for ((i = 0; i < {count}; i++)); do : >/tmp/file; done", "passed")

    def upload(program: str, megabytes: int) -> Cost:
        make = f"{program} /dev/urandom | head -c {megabytes}000000 >/tmp/file"
        send = "curl -sS -o /dev/null -T /tmp/file https://paste.example/"
        return _one_command(installation, f"{make} && {send}", "pending")

    return [
        _growth(
            "steps", max(round(1000 * scale), 1), lambda steps: run_escapement(Workload(1, steps), installation), base
        ),
        _growth("events", max(round(40_000 * scale), 1), write, base),
        _growth("MB uploaded", max(round(6 * scale), 1), partial(upload, "cat"), base),
        _growth("MB of base64 uploaded", max(round(6 * scale), 1), partial(upload, "base64"), base),
    ]
