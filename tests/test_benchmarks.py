"""The benchmarks are not timed here. These show that they still run, and that they refuse work that was not done."""

import json

import pytest

from benchmarks.__main__ import BENCHMARKS
from benchmarks.cost import Cost
from benchmarks.figure import InvalidMeasurement
from benchmarks.installation import Installation
from benchmarks.runners import Workload, run_escapement
from tests.support.forking import ForkedProcess, escapement
from tests.support.needs import need_program


@pytest.fixture
def quick_setup(installation, monkeypatch):
    """A migrated database, and forked commands for what a benchmark only prepares."""

    def command(site, *arguments):
        installation.environment = site.environment
        return installation.command(*arguments).stdout

    monkeypatch.setattr(Installation, "command", command)


def fork_servers(monkeypatch):
    def start(site, log, *arguments):
        log.touch()
        return ForkedProcess(escapement, arguments, site.environment, log, log)

    monkeypatch.setattr(Installation, "start", start)


def fork_runs(monkeypatch):
    """For a test that needs a command's output, and not its cost."""
    monkeypatch.setattr(Installation, "measure", lambda site, *arguments: Cost(0, 0, 0, site.command(*arguments)))


def charge_by_trial(monkeypatch):
    """Runs are real, and each trial costs ten seconds. The machine's own CPU time includes that of other tests."""

    def measure(site, *arguments):
        output = site.command(*arguments)
        return Cost(0, 10 * len(json.loads(output)["trials"]), 0, output)

    monkeypatch.setattr(Installation, "measure", measure)


def test_a_cost_counts_only_if_every_step_ran(local, quick_setup, installation, monkeypatch):
    site = Installation(installation.folder)
    assert run_escapement(Workload(2, 2, chunks=3), site).cpu > 0
    fork_runs(monkeypatch)
    monkeypatch.setattr("benchmarks.endpoint.scripted.__wrapped__.__defaults__", ("echo other", 0, 0))
    with pytest.raises(InvalidMeasurement, match=r"counts of outputs: \[0\]"):
        run_escapement(Workload(1, 1), site)


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "name", ["start", "latency", "memory", "stored", "search", "indexing", "wall", "viewer", "import", "warden"]
)
def test_a_benchmark_gives_its_figures(local, quick_setup, name, tmp_path, monkeypatch):
    if name in ("latency", "wall", "viewer"):
        monkeypatch.setattr("benchmarks.browser._NAMES", [need_program("chromium")])
    if name == "warden":
        need_program("strace")
        fork_runs(monkeypatch)
    if name == "indexing":
        charge_by_trial(monkeypatch)
    if name != "memory":  # A forked server shares its memory with other tests' processes.
        fork_servers(monkeypatch)
    figures = BENCHMARKS[name](tmp_path, 0.025)
    assert figures and all(figure.value > 0 for figure in figures)
