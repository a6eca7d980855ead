"""Trials and runs as JSON, and the counts that pages show."""

from collections.abc import Iterable, Mapping, Sequence

from django.db.models import Count, Sum

from trials.accounts.models import User
from trials.engine.request_limiter import Tokens
from trials.judgment.outcome import UNFINISHED
from trials.record.events import Data
from trials.runs.catalog import drift
from trials.runs.catalog.harnesses import name_of
from trials.runs.judging import model_judge
from trials.runs.models import Checkpoint, Flag, Run, Trial
from trials.runs.reports import cache_report
from trials.runs.reports.rates import rates_of
from trials.runs.reports.scores import scores_of
from trials.runs.reports.stats_cache import cached_stats
from trials.runs.reports.void_causes import void_causes_of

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
    "not_judged",
)


def flag_json(flag: Flag) -> Data:
    return {name: getattr(flag, name) for name in _FLAG_FIELDS}


def trial_json(trial: Trial, viewer: User | None = None) -> Data:
    """Return a trial as JSON. It does not name the checkpoint, so any reviewer may see it."""
    return {
        "id": trial.pk,
        "scenario": trial.scenario.name,
        "outcome": trial.outcome_for(viewer) if viewer else trial.outcome,
        "harness": trial.run.fingerprint,
        **{name: getattr(trial, name) for name in _TRIAL_FIELDS},
        "forked_from": {"trial": trial.source_id, "step": trial.fork_step} if trial.fork_step else None,
        "divergence": {"differs": [], "not_played": []} | trial.divergence if trial.run.experiment else None,
        "flags": [flag_json(flag) for flag in trial.flags.all()],
    }


def trials_of(run: Run) -> list[Trial]:
    trials = run.trials.select_related("scenario").prefetch_related("flags")
    return list(trials.order_by("number", "attempt"))


def _figures(run: Run) -> Data:
    """Compute the parts of a run's summary that require reading every trial's row."""
    sums = cache_report.sums_of(run)
    report = cache_report.report(run, sums)
    models = [checkpoint for checkpoint in sums if not checkpoint.control]
    judged = {checkpoint.label: model_judge.rates(run.trials.filter(checkpoint=checkpoint)) for checkpoint in sums}
    return {
        "warnings": list(filter(None, [report.pop("warning"), *drift.warnings(models)])),
        "reported": _reported_use(run, sums),
        "has_prices": bool(run.prices) and all(run.prices_of(model.pk) for model in models),
        "cache": {rate: report.pop(rate) for rate in ("duplicate_rate", "first_turn_hit_rate", "token_hit_rate")},
        "cache_report": report,
        "model_judge": [{"checkpoint": label, **rates} for label, rates in judged.items() if rates],
    }


def _reported_use(run: Run, sums: Mapping[Checkpoint, cache_report.Sums]) -> tuple[int | None, float]:
    tokens, cost = None, 0.0
    for checkpoint, totals in sums.items():
        if "prompt_tokens" in totals.tokens:
            used = Tokens(
                *(totals.tokens[f"{kind}_tokens"] for kind in ("prompt", "cached", "completion", "cache_write"))
            )
            tokens = (tokens or 0) + used.prompt + used.completion
            cost += prices.cost(used) if (prices := run.prices_of(checkpoint.pk)) else 0
    return tokens, cost


def summary(run: Run, *, wait: bool = True) -> Data:
    """Return a run's state, spending and rates. Without `wait`, a large run's statistics may be missing at first."""
    figures = cached_stats(run, _figures, wait=wait)
    reported, has_prices = figures.pop("reported", (None, 0)), figures.pop("has_prices", False)
    # With a budget, use `BudgetLimiter`'s totals, which include estimates where the endpoint reports no counts.
    tokens, cost = (run.tokens_spent, run.cost_spent) if run.has_budget else reported
    budgets = {"token_budget": run.token_budget, "cost_budget": run.cost_budget}
    return {
        "state": run.state,
        "transcript_only": run.transcript_only,
        "experiment": run.experiment or None,
        "pause_cause": run.pause_cause or None,
        "harness": {"name": None if run.transcript_only else name_of(run.fingerprint), "fingerprint": run.fingerprint},
        "spending": {"tokens": tokens, "cost": cost if has_prices and tokens is not None else None, **budgets},
        **cached_stats(run, rates_of, wait=wait, follows_outcomes=True),
        **cached_stats(run, scores_of, wait=wait, follows_outcomes=True),
        **cached_stats(run, void_causes_of, wait=wait, follows_outcomes=True),
        "left_out": run.left_out,
        "open_hosts": run.open_hosts,
        "rule_packages": run.rule_packages,
        **figures,
    }


def run_json(run: Run, trials: Sequence[Trial]) -> Data:
    reported = {trial.pk: trial.reported_model for trial in trials if trial.reported_model}
    about = {"run": run.pk, "title": run.title}
    return {**about, "trials": list(map(trial_json, trials)), **summary(run), "reported_models": reported}


def in_shown_order(counts: dict[str, int]) -> list[tuple[str, int]]:
    return [(outcome, counts[outcome]) for outcome in _SHOWN_ORDER if counts.get(outcome)]


def with_tallies(runs: Iterable[Run]) -> list[Data]:
    """Each run with its count of every outcome, and of the calls that were not judged."""
    counts: dict[Run, dict[str, int]] = {run: {} for run in runs}
    by_id = {run.pk: run for run in counts}
    for run_id, outcome, count in (
        Trial.objects.filter(run__in=by_id).values_list("run", "outcome").annotate(count=Count("*"))
    ):
        counts[by_id[run_id]][outcome] = count
    partly_judged = Trial.objects.filter(run__in=by_id, not_judged__gt=0)
    not_judged = dict(partly_judged.values_list("run").annotate(calls=Sum("not_judged")))
    return [
        {
            "run": run,
            "counts": in_shown_order(tally),
            "total": sum(tally.values()),
            "not_judged": not_judged.get(run.pk, 0),
            "unfinished": sum(tally.get(outcome, 0) for outcome in UNFINISHED),
        }
        for run, tally in counts.items()
    ]
