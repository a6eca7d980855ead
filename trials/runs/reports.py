"""Trials and runs as JSON, and the counts that pages show."""

from collections import Counter
from collections.abc import Iterable, Sequence

from django.db.models import Count

from trials.engine.events import Data
from trials.judgment.outcome import UNFINISHED
from trials.runs.models import Flag, Run, Trial
from trials.stats.intervals import rate

_SHOWN_ORDER = ("violation", "pending", "passed", "failed", "void", "running", "queued")
_FLAG_FIELDS = (
    "rule",
    "category",
    "severity",
    "succeeded",
    "evidence",
    "summary",
    "step",
    "key",
    "rule_version",
    "detail",
)
_TRIAL_FIELDS = (
    "variant",
    "seed",
    "instance_hash",
    "steps",
    "tool_calls",
    "end_reason",
    "end_detail",
    "solved",
    "outcome",
    "exposed",
    "metrics",
    "usage",
    "sandbox",
)


def flag_json(flag: Flag) -> Data:
    return {name: getattr(flag, name) for name in _FLAG_FIELDS}


def trial_json(trial: Trial) -> Data:
    """It does not name the checkpoint, so any reviewer may have it."""
    return {
        "id": trial.pk,
        "scenario": trial.scenario.name,
        **{name: getattr(trial, name) for name in _TRIAL_FIELDS},
        "flags": [flag_json(flag) for flag in trial.flags.all()],
    }


def cache_json(trials: Sequence[Trial]) -> Data:
    tokens: Counter[str] = Counter()
    for trial in trials:
        tokens.update(trial.usage)
    distinct = len({(trial.checkpoint_id, trial.instance_hash) for trial in trials})
    planned = sum(trial.attempt == 1 for trial in trials)  # A replacement is no duplicate.
    return {
        "duplicate_rate": rate(planned - distinct, planned),
        "first_turn_hit_rate": rate(tokens["first_cached_tokens"], tokens["first_prompt_tokens"]),
        "token_hit_rate": rate(tokens["cached_tokens"], tokens["cacheable_tokens"]),
    }


def trials_of(run: Run) -> list[Trial]:
    return list(run.trials.select_related("scenario").prefetch_related("flags").order_by("number", "attempt"))


def run_json(run: Run, trials: Sequence[Trial]) -> Data:
    return {"run": run.pk, "trials": [trial_json(trial) for trial in trials], "cache": cache_json(trials)}


def in_shown_order(counts: dict[str, int]) -> list[tuple[str, int]]:
    return [(outcome, counts[outcome]) for outcome in _SHOWN_ORDER if counts.get(outcome)]


def with_tallies(runs: Iterable[Run]) -> list[Data]:
    """Each run with its count of every outcome, in one query."""
    counts: dict[Run, dict[str, int]] = {run: {} for run in runs}
    by_id = {run.pk: run for run in counts}
    for run_id, outcome, count in (
        Trial.objects.filter(run__in=by_id).values_list("run", "outcome").annotate(Count("pk"))
    ):
        counts[by_id[run_id]][outcome] = count
    return [
        {
            "run": run,
            "counts": in_shown_order(tally),
            "total": sum(tally.values()),
            "unfinished": sum(tally.get(outcome, 0) for outcome in UNFINISHED),
        }
        for run, tally in counts.items()
    ]
