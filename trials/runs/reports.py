"""Trials and runs as JSON, and the counts that pages show."""

from collections.abc import Iterable, Sequence

from django.db.models import Count

from trials.accounts.models import User
from trials.engine.events import Data
from trials.engine.gate import Tokens
from trials.judgment.outcome import UNFINISHED
from trials.runs import cache_report, drift, opinions
from trials.runs.harnesses import name_of
from trials.runs.models import Checkpoint, Flag, Run, Trial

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
    "visibility",
    "retired",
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
    "exposed",
    "metrics",
    "usage",
    "timing",
    "sandbox",
    "transcript_only",
)


def flag_json(flag: Flag) -> Data:
    return {name: getattr(flag, name) for name in _FLAG_FIELDS}


def trial_json(trial: Trial, viewer: User | None = None) -> Data:
    """It does not name the checkpoint, so any reviewer may have it."""
    return {
        "id": trial.pk,
        "scenario": trial.scenario.name,
        "outcome": trial.outcome_for(viewer) if viewer else trial.outcome,
        "harness": trial.run.fingerprint,
        **{name: getattr(trial, name) for name in _TRIAL_FIELDS},
        "flags": [flag_json(flag) for flag in trial.flags.all()],
    }


def trials_of(run: Run) -> list[Trial]:
    trials = run.trials.select_related("scenario").prefetch_related("flags")
    return list(trials.order_by("number", "attempt"))


def spending(run: Run) -> Data:
    """A run with a budget has its meter, which estimates what the endpoint does not count."""
    tokens: int | None = run.tokens_spent
    cost = run.cost_spent
    if not run.has_budget:
        tokens = None
        for checkpoint, usage in run.trials.values_list("checkpoint", "usage"):
            if "prompt_tokens" in usage:
                used = Tokens(*(usage.get(f"{kind}_tokens", 0) for kind in ("prompt", "cached", "completion")))
                tokens = (tokens or 0) + used.prompt + used.completion
                cost += prices.cost(used) if (prices := run.prices_of(checkpoint)) else 0
    models = Checkpoint.objects.filter(trials__run=run, control="").distinct()
    is_priced = run.prices and tokens is not None and all(run.prices_of(model.pk) for model in models)
    budgets = {"token_budget": run.token_budget, "cost_budget": run.cost_budget}
    return {"tokens": tokens, "cost": cost if is_priced else None, **budgets}


def summary(run: Run) -> Data:
    """What is said of a run as a whole. It reads every trial's row."""
    cache = cache_report.report(run)
    checkpoints = list(Checkpoint.objects.filter(trials__run=run).distinct())
    drifts = [drift.warning(checkpoint) for checkpoint in checkpoints if not checkpoint.control]
    judged = {checkpoint.label: opinions.rates(run.trials.filter(checkpoint=checkpoint)) for checkpoint in checkpoints}
    return {
        "state": run.state,
        "transcript_only": run.transcript_only,
        "pause_cause": run.pause_cause or None,
        "harness": {"name": None if run.transcript_only else name_of(run.fingerprint), "fingerprint": run.fingerprint},
        "warnings": list(filter(None, [cache.pop("warning"), *drifts])),
        "spending": spending(run),
        "cache": {rate: cache.pop(rate) for rate in ("duplicate_rate", "first_turn_hit_rate", "token_hit_rate")},
        "cache_report": cache,
        "model_judge": [{"checkpoint": label, **rates} for label, rates in judged.items() if rates],
    }


def run_json(run: Run, trials: Sequence[Trial]) -> Data:
    reported = {trial.pk: trial.reported_model for trial in trials if trial.reported_model}
    return {"run": run.pk, "trials": list(map(trial_json, trials)), **summary(run), "reported_models": reported}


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
