"""Decides whether a run passes `run --fail-worse-than`. docs/guides/results.md gives the reasons."""

from trials.lib.text import one_line, some_of
from trials.results import wording
from trials.results.comparing import harness_key
from trials.results.comparison import Comparison, measured_versions
from trials.results.setups import Setup, all_setups
from trials.runs.lifecycle.launching import LaunchRequest
from trials.runs.models import Checkpoint, Run
from trials.runs.reports.release_gate import too_little_data
from trials.stats.hollow import MOSTLY_VOID, NO_TOOL_CALL, describe

OPTION = "--fail-worse-than"


def _setup_like(harness_settings: dict[str, object], variant: str, cache: str) -> Setup | None:
    for setup in all_setups():
        if (setup.variant, setup.cache) == (variant, cache):
            settings = Run.objects.filter(fingerprint=setup.fingerprints[0])[0].harness_settings
            if harness_key(settings) == harness_key(harness_settings):
                return setup
    return None


def problem_before(request: LaunchRequest, baseline: Checkpoint) -> str:
    """Why the run could not be compared with the baseline, or an empty string. Ask before any token is spent."""
    setup = _setup_like(request.harness.settings, request.variant, request.cache)
    measured = measured_versions(setup.trials().filter(checkpoint=baseline)) if setup else set()
    if missing := sorted({scenario.name for _, scenario in request.pairs if scenario.source.hash not in measured}):
        return (
            f"{OPTION}: {baseline} has no measured trial of {some_of(missing)} in this version, with this harness, "
            f"variant and cache mode. Run it with the same options first."
        )
    return ""


def objections(run: Run, baseline: Checkpoint) -> list[str]:
    """The reasons why a run of one checkpoint fails, if any. Only this run's trials stand for that checkpoint."""
    if lacking := too_little_data(run, OPTION):
        return lacking
    first = run.trials.select_related("checkpoint")[0]
    setup = _setup_like(run.harness_settings, first.variant, run.cache)
    assert setup, "`problem_before` found it."
    earlier = setup.trials().filter(checkpoint=baseline).exclude(run=run)
    comparison = Comparison((baseline, first.checkpoint), setup, (earlier, run.trials.all()))
    found = [f"{baseline} has no measured trial of {version.name}" for version in comparison.left_out[1]]
    for row in comparison.rows[::-1] if comparison.shared else ():
        name = one_line(row["name"] or "all scenarios")
        if row["name"] and (reasons := [each for each in row["hollow"][0] if each in (MOSTLY_VOID, NO_TOOL_CALL)]):
            found.append(f"{baseline}'s result on {name} is too hollow for {OPTION}: {describe(reasons)}")
        elif wording.is_worse(row):
            found.append(f"held more often than {baseline} on {name}: {wording.in_points(row['held'])}")
    return found
