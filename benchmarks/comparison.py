"""Compares Escapement with Inspect AI on the same scripted workload."""

import statistics
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.installation import Installation
from benchmarks.runners import Workload, run_escapement, run_inspect
from sandbox.backends.docker import images

_WARM_UP_SCALE = 0.1  # A smaller scale only shows that a benchmark runs, and warming up would double its time.


def _ratio(name: str, work: Workload, metric: str, installation: Installation, rounds: int = 1) -> Figure:
    """The tools alternate, so that drift in the machine's speed affects both equally."""
    pairs = [(run_escapement(work, installation), run_inspect(work, installation.folder)) for _ in range(rounds)]
    ours, theirs = (statistics.median(getattr(cost, metric) for cost in side) for side in zip(*pairs, strict=True))
    title = f"{work.trials} x {work.steps:,}{name}"
    return Figure(title, ours / theirs, "times Inspect's", f"{ours:.1f} s against {theirs:.1f} s")


def _warm_up(folder: Path, scale: float, image: str = "") -> Installation:
    """Run each tool once, so that compiling modules and building images are not measured."""
    installation, work = Installation(folder), Workload(1, 1, image=image)
    if scale >= _WARM_UP_SCALE:
        run_escapement(work, installation)
        run_inspect(work, folder)
    return installation


def start(folder: Path, scale: float = 1.0) -> list[Figure]:
    return [_ratio(", wall", Workload(1, 1), "wall", _warm_up(folder, scale), rounds=max(round(5 * scale), 1))]


def many(folder: Path, scale: float = 1.0) -> list[Figure]:
    work = Workload(max(round(50 * scale), 1), 20)
    return [_ratio(", ten at once, CPU", work, "cpu", _warm_up(folder, scale), rounds=max(round(5 * scale), 1))]


def streamed(folder: Path, scale: float = 1.0) -> list[Figure]:
    work, rounds = Workload(max(round(50 * scale), 1), 20, chunks=300), max(round(3 * scale), 1)
    return [_ratio(", replies of 300 chunks, CPU", work, "cpu", _warm_up(folder, scale), rounds)]


def long(folder: Path, scale: float = 1.0) -> list[Figure]:
    return [_ratio(", CPU", Workload(1, max(round(1000 * scale), 1)), "cpu", _warm_up(folder, scale))]


def docker(folder: Path, scale: float = 1.0) -> list[Figure]:
    image = images.own_image("task", lambda _line: None, lambda: False)["Name"]
    work, installation = Workload(max(round(20 * scale), 1), 20, image=image), _warm_up(folder, scale, image)
    return [_ratio(", ten at once on Docker, wall", work, "wall", installation, max(round(3 * scale), 1))]
