"""A checkpoint's results, computed as an entry's are, from trials that need not be published."""

from collections.abc import Sequence

from django.core.cache import cache
from django.db.models import Count, Max, QuerySet

from trials.judgment.outcome import UNFINISHED
from trials.record.events import Data, digest
from trials.results.figures import figures, scored, trials_by_scenario
from trials.results.listing import list_trials
from trials.results.setups import Setup
from trials.review.models import Verdict
from trials.runs.models import Checkpoint, ScenarioVersion, Trial
from trials.runs.reports.stats_cache import MAX_LAG, MAX_UNCACHED_TRIALS
from trials.stats.scores import score

_LISTED = (
    *("run", "scenario", "seal", "instance_hash", "outcome", "verdict", "end_reason"),
    *("solved", "exposed", "usage", "disclosed"),
)


def as_entry(trials: QuerySet[Trial], setup: Setup) -> Data:
    """The `scenarios` and `trials` that an entry of these trials would have. Each trial also has its `id`."""
    taken = trials.exclude(outcome__in=UNFINISHED)
    ended = list(taken.only(*_LISTED).order_by("run__created_at", "number", "attempt").prefetch_related("run"))
    versions = ScenarioVersion.objects.filter(pk__in={trial.scenario_id for trial in ended}).order_by("name", "pk")
    rows = [{"name": each.name, "hash": each.hash, "variant": setup.variant, "cache": setup.cache} for each in versions]
    position = {row["hash"]: at for at, row in enumerate(rows)}
    listed = list_trials(taken, ended, rows, {trial.pk: position[trial.scenario_id] for trial in ended})
    return {"scenarios": rows, "trials": [each | {"id": t.pk} for each, t in zip(listed, ended, strict=True)]}


def by_scenario(entry: Data) -> dict[str, list[Data]]:
    """For an entry of one setup."""
    return dict(sorted(next(iter(trials_by_scenario(entry["scenarios"], entry["trials"]).values()), {}).items()))


def figures_of(named: dict[str, list[Data]], variant: str) -> Data:
    """An entry's figures, under the names that a run's JSON gives them, and always with scores."""
    found = figures(named, variant) | score(list(map(scored, named.values())))
    return found | {
        "held_rate": found["rate_with_pending"],
        "held_interval": found["interval_with_pending"],
        "violation_rate": found["rate"],
        "violation_interval": found["interval"],
    }


def _computed(checkpoint: Checkpoint, setup: Setup) -> Data:
    entry = as_entry(setup.trials().filter(checkpoint=checkpoint), setup)
    named = by_scenario(entry)
    return figures_of(named, setup.variant) | {
        "scenarios": [figures_of({name: own}, setup.variant) | {"scenario": name} for name, own in named.items()],
        "versions": [(row["name"], row["hash"]) for row in entry["scenarios"]],
    }


def results_of(checkpoints: Sequence[Checkpoint], setup: Setup) -> list[Data]:
    """Each checkpoint's figures, with those of its `scenarios`, and the `query` that finds its trials.

    Those of a checkpoint with many trials are cached until one of its runs has a new outcome or verdict.
    """
    stamps: dict[str, Data] = {}
    for run, outcome, count in Trial.objects.values_list("run", "outcome").annotate(count=Count("*")):
        stamps.setdefault(run, {})[outcome] = count
    last_verdicts = dict(Verdict.objects.order_by().values_list("trial__run").annotate(last=Max("pk")))
    results = []
    for checkpoint in checkpoints:
        runs = setup.runs[checkpoint.pk]
        key = "results." + digest([checkpoint.pk, [(run, stamps[run], last_verdicts.get(run)) for run in runs]])
        if (found := cache.get(key)) is None:
            found = _computed(checkpoint, setup)
            if found["trials"] > MAX_UNCACHED_TRIALS:
                cache.set(key, found, MAX_LAG)
        results.append(found | {"checkpoint": checkpoint.label, "pk": checkpoint.pk, "query": setup.query(checkpoint)})
    return results
