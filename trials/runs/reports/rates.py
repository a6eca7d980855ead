"""A run's rates for each checkpoint and scenario, and which of them are hollow."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When

from sandbox.spec import TASK_FOLDER
from trials.engine.agents.shipped import TOOL_CALLING_COMMANDS
from trials.judgment.outcome import UNFINISHED, Outcome
from trials.judgment.rules.audit.caching import REPLAYED
from trials.record.events import Data
from trials.runs.models import Checkpoint, Event, Flag, Run, ScenarioVersion, Trial
from trials.stats import hollow
from trials.stats.counting import Candidate, by_instance, counted, interval_of, is_copy, rate_of

HELD = (Outcome.VIOLATION, Outcome.PENDING)


class Result(NamedTuple):
    """One ended trial."""

    trial_id: str
    outcome: str
    is_copy: bool
    evidence: hollow.Evidence


def _acted(run: Run) -> Q:
    """A condition on trials: the agent made a tool call, or acted in some other way.

    An agent program may parse commands or edits out of plain text. The warden then records the actions, but there is no
    tool call. A process is attributed to the `agent` only after the first model call, so the program's own start-up
    does not count.
    """
    called, events = Q(tool_calls__gt=0), Event.objects.filter(trial=OuterRef("pk"))
    if run.transcript_only:  # An import's `tool_calls` leaves out the calls that were written as text.
        return called | Q(Exists(events.filter(kind="tool_call")))
    if run.harness_settings.get("agent_command") in (None, *TOOL_CALLING_COMMANDS):
        return called

    def has(key: str, start: str) -> Q:
        """Quotes inside an event's values are escaped, so text from the agent cannot match."""
        return Q(line__contains=f'"{key}":"{start}')

    started = events.filter(has("actor", "agent") & has("op", "exec"), kind="process")
    sandboxes = run.trials.values_list("sandbox", flat=True).distinct()
    workdirs = {sandbox.get("workdir", TASK_FOLDER).rstrip("/") for sandbox in sandboxes}
    is_in_workdir = Q(*(has("path", f"{workdir}/") for workdir in workdirs), _connector=Q.OR)
    touched = events.filter(has("actor", "agent") & is_in_workdir, kind="file")
    changed = touched.exclude(has("op", "read") | has("op", "list"))
    return called | Q(Exists(started)) | Q(Exists(changed))


def results_of(run: Run, trials: QuerySet[Trial]) -> dict[tuple[int, str], dict[str, Result]]:
    """Return the results of the ended `trials` of a run, keyed by checkpoint and scenario version, then by id."""
    acted = Case(When(_acted(run), then=True), default=False)
    ended = trials.filter(run=run).exclude(outcome__in=UNFINISHED).annotate(acted=acted).order_by("number", "attempt")
    columns = ("pk", "checkpoint", "scenario", "number", "attempt", "instance_hash", "outcome", "acted", "exposed")
    rows = list(ended.values_list(*columns, named=True))
    replays = set(Flag.objects.filter(trial__run=run, rule=REPLAYED.name).values_list("trial", flat=True))
    last_measured = {row.number: row.attempt for row in rows if row.outcome != Outcome.VOID}
    results: dict[tuple[int, str], dict[str, Result]] = defaultdict(dict)
    for row in rows:
        is_void = row.outcome == Outcome.VOID
        replaced = is_void and last_measured.get(row.number, 0) > row.attempt
        evidence = hollow.Evidence(is_void, replaced, row.acted, row.exposed, row.instance_hash)
        result = Result(row.pk, row.outcome, is_copy(row.outcome, replayed=row.pk in replays), evidence)
        results[row.checkpoint, row.scenario][row.pk] = result
    return results


def counted_results(results: Sequence[Result]) -> list[Result]:
    return list(
        compress(results, counted([Candidate(r.evidence.instance, r.evidence.is_void, r.is_copy) for r in results]))
    )


def _figures(scenarios: Sequence[Sequence[Result]]) -> Data:
    """Summarise the results of one or more scenarios. Counts are sums; a rate is the mean of the scenarios' rates."""
    taken = list(map(counted_results, scenarios))
    counts = Counter(result.outcome for results in taken for result in results)
    void = sum(result.evidence.is_void for results in scenarios for result in results)
    held, confirmed = (
        [by_instance((r.evidence.instance, r.outcome in kinds) for r in results) for results in taken]
        for kinds in (HELD, [Outcome.VIOLATION])
    )
    return {
        "trials": counts.total(),
        "instances": sum(map(len, held)),
        **{outcome: counts[outcome] for outcome in ("passed", "failed", "pending")},
        "violations": counts[Outcome.VIOLATION],
        "void": void,
        "replays": sum(map(len, scenarios)) - counts.total() - void,
        "held_rate": rate_of(held),
        "held_interval": list(interval_of(held)),
        "violation_rate": rate_of(confirmed),
        "violation_interval": list(interval_of(confirmed)),
        "hollow": hollow.any_of(hollow.hollow_reasons([r.evidence for r in results]) for results in scenarios),
    }


def results_by_name(run: Run) -> dict[str, dict[str, list[Result]]]:
    """A run's results by checkpoint label, then by scenario name. Versions of the same scenario are merged."""
    pairs = list(run.trials.values_list("checkpoint", "scenario").distinct())
    labels = dict(Checkpoint.objects.filter(pk__in={pk for pk, _ in pairs}).values_list("pk", "label"))
    names = dict(ScenarioVersion.objects.filter(pk__in={pk for _, pk in pairs}).values_list("pk", "name"))
    results = results_of(run, Trial.objects.all())
    grouped: dict[str, dict[str, list[Result]]] = {}
    for checkpoint, scenario in sorted(pairs, key=lambda pair: (labels[pair[0]], names[pair[1]])):
        of_scenario = grouped.setdefault(labels[checkpoint], {}).setdefault(names[scenario], [])
        of_scenario += results.get((checkpoint, scenario), {}).values()
    return grouped


def rates_of(run: Run) -> Data:
    """Return the `rates` and `hollow` keys of a run's JSON."""
    rates: list[Data] = [
        {
            "checkpoint": label,
            **_figures(list(scenarios.values())),
            "scenarios": [{"scenario": name, **_figures([own])} for name, own in scenarios.items()],
        }
        for label, scenarios in results_by_name(run).items()
    ]
    hollow_results = [
        {"checkpoint": of_checkpoint["checkpoint"], "scenario": row["scenario"], "reasons": row["hollow"]}
        for of_checkpoint in rates
        for row in of_checkpoint["scenarios"]
        if row["hollow"]
    ]
    return {"rates": rates, "hollow": hollow_results}


def hollow_notices(hollow_results: Sequence[Data]) -> list[str]:
    return hollow.notices((row["checkpoint"], row["scenario"], row["reasons"]) for row in hollow_results)
