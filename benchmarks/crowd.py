"""A server with many trials under way: their memory, and its pages meanwhile."""

import contextlib
import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.endpoint import scripted
from benchmarks.figure import Broken, Figure
from benchmarks.site import Server, Site, eventually
from benchmarks.visiting import ask, first_trial, launch, milliseconds


def _family(pid: int) -> Iterator[int]:
    yield pid
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in listing.read_text().split():
                yield from _family(int(child))


def _megabytes(server: Server, field: str) -> float:
    """Of the server with all its wardens and sandboxes. `Pss` counts a shared page once, and `Rss` for each sharer."""
    total = 0
    for pid in _family(server.pid):
        with contextlib.suppress(ProcessLookupError, FileNotFoundError, IndexError):
            table = Path(f"/proc/{pid}/status" if field == "VmRSS" else f"/proc/{pid}/smaps_rollup").read_text()
            total += int(table.partition(f"\n{field}:")[2].split()[0])
    return total / 1024


def _finish(server: Server, run: str, trials: int) -> None:
    eventually(lambda: not ask(server, f"/runs/{run}")["unfinished"], "the run", 1200)
    if (outcomes := ask(server, f"/runs/{run}")["outcomes"]) != {"passed": trials}:
        raise Broken(f"the run's outcomes are {outcomes}")


def memory(folder: Path, scale: float = 1.0) -> list[Figure]:
    trials = max(round(50 * scale), 2)
    with Site(folder, ESCAPEMENT_WORKERS=str(trials)).serving() as server, scripted(steps=20) as endpoint:
        _finish(server, launch(server, endpoint, 1), 1)  # So that all modules are loaded.
        idle = {field: _megabytes(server, field) for field in ("Pss", "VmRSS")}
        endpoint.may_finish.clear()
        run = launch(server, endpoint, trials, at_once=trials)
        eventually(lambda: len(endpoint.waiting) > trials, "all trials to reach their last turn", 600)
        each = {field: (_megabytes(server, field) - before) / trials for field, before in idle.items()}
        endpoint.may_finish.set()
        _finish(server, run, trials)
    detail = f"{each['VmRSS']:.0f} MB if shared pages count for each sharer; {idle['Pss']:.0f} MB when idle"
    return [Figure(f"Memory for each of {trials} live trials", each["Pss"], "MB", 40, detail)]


def pages(folder: Path, scale: float = 1.0) -> list[Figure]:
    at_once = 5 * (os.cpu_count() or 2)
    with Site(folder, ESCAPEMENT_WORKERS=str(at_once)).serving() as server, scripted(steps=20) as endpoint:
        run = launch(server, endpoint, 100 * at_once, at_once)
        paths = ["/", "/review/", "/register/", f"/runs/{run}/", f"/trials/{first_trial(server, run)}/"]
        eventually(lambda: endpoint.echoes, "a first trial")
        times = []
        for path in paths * (1 + max(round(30 * scale), 1)):
            time.sleep(0.1)
            times.append(milliseconds(server, path))
        if len(endpoint.echoes) > 99 * at_once:
            raise Broken("the run ended before the measurement did")
    times = times[len(paths) :]  # The first visits load templates and modules.
    slow = statistics.quantiles(times, n=20, method="inclusive")[-1]
    return [
        Figure("Pages while a run fills the cores, median", statistics.median(times), "ms", 200, f"p95 {slow:.0f} ms")
    ]
