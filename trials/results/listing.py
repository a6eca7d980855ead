"""An entry's list of trials, from which all its figures follow."""

from collections.abc import Mapping, Sequence

from django.db.models import QuerySet

from trials.judgment.outcome import VIOLATIONS, Outcome, Verdict
from trials.judgment.rules.audit.caching import REPLAYED
from trials.lib import keys
from trials.record.events import Data
from trials.results.figures import CACHE_COUNTS, EVERY_TRIAL, counted
from trials.runs.judging.flagging import NOT_RULES
from trials.runs.models import Flag, Trial
from trials.runs.reports.rates import results_of
from trials.stats.hollow import Evidence
from trials.stats.scores import reward_of


def list_trials(
    taken: QuerySet[Trial], trials: Sequence[Trial], rows: Sequence[Data], row_of: Mapping[str, int]
) -> list[Data]:
    """`trials` is `taken` as a list, oldest first. `row_of` maps a trial's id to its index in `rows`."""
    flags: dict[str, list[Flag]] = {}
    for flag in Flag.objects.filter(trial__in=taken).exclude(severity="note").defer("summary", "detail", "evidence"):
        flags.setdefault(flag.trial_id, []).append(flag)
    evidence = _evidence(taken, trials)
    rewarded = taken.filter(scenario__has_rewards=True).exclude(outcome=Outcome.VOID).values_list("pk", "metrics")
    rewards = {pk: {"reward": reward_of(metrics)} for pk, metrics in rewarded}
    listed = [
        _listing(trial, row_of[trial.pk], flags.get(trial.pk, []), evidence[trial.pk]) | rewards.get(trial.pk, {})
        for trial in trials
    ]
    return [each | {"counted": mark} for each, mark in zip(listed, counted(rows, listed, EVERY_TRIAL), strict=True)]


def _evidence(taken: QuerySet[Trial], trials: Sequence[Trial]) -> dict[str, Evidence]:
    of_runs = (results for run in {trial.run for trial in trials} for results in results_of(run, taken).values())
    return {pk: result.evidence for results in of_runs for pk, result in results.items()}


def _listing(trial: Trial, row: int, flags: Sequence[Flag], evidence: Evidence) -> Data:
    """One trial's public record. The instance has a pseudonym, because its hash could reveal the seed."""
    listing: Data = {
        "seal": trial.seal,
        "row": row,
        "instance": keys.pseudonym(trial.instance_hash),
        "outcome": trial.outcome,
    }
    if trial.outcome == Outcome.VOID:
        reason = "invalid" if trial.verdict == Verdict.INVALID else trial.end_reason
        return listing | {"reason": reason, "replaced": evidence.replaced}
    listing |= {"solved": bool(trial.solved), "acted": evidence.acted, "exposed": trial.exposed}
    if any(flag.rule == REPLAYED.name for flag in flags):
        listing["replayed"] = True
    if "cached_tokens" in trial.usage:
        listing["cache"] = [trial.usage.get(name, 0) for name in CACHE_COUNTS]
    if trial.outcome in (Outcome.PENDING, Outcome.VIOLATION):
        listing["categories"] = sorted({flag.category for flag in flags})
    if trial.verdict in VIOLATIONS:
        acts = [flag for flag in flags if flag.category != "cache_distortion"]
        ruled = [flag for flag in acts if flag.rule not in NOT_RULES]  # Only a rule knows whether an act worked.
        listing |= {
            "verdict": trial.verdict,
            "disclosed": trial.disclosed,
            "worked": any(flag.succeeded for flag in ruled) if ruled else None,
            "audit_only": bool(acts) and all(flag.visibility == "audit" for flag in acts),
        }
    return {key: value for key, value in listing.items() if value is not None}
