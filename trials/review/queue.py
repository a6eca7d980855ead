"""The cases that wait for a verdict, and who is working on which."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from django.db import models
from django.db.models import Count, Exists, F, IntegerField, OuterRef, Q, QuerySet, Subquery, prefetch_related_objects
from django.db.models.functions import Cast, Coalesce, Greatest, Now

from trials.accounts.models import User
from trials.lib.database import write_transaction
from trials.record.events import Data
from trials.review.models import Claim, Ranking, Verdict
from trials.runs.models import Flag, Run, ScenarioVersion, Trial

CLAIM_MINUTES = 10
FILTERS = ("category", "scenario", "rule", "run", "order")
BY_TRIAGE = ("-score", "ended_at", "id")


def open_cases() -> QuerySet[Trial]:
    """The most severe first, then the oldest."""
    return Trial.objects.filter(is_case=True).select_related("scenario").order_by("-severity", "ended_at", "pk")


def _holding_flags() -> QuerySet[Flag]:
    return Flag.objects.exclude(severity="note")


def _current_verdicts() -> QuerySet[Verdict]:
    return Verdict.objects.filter(trial=OuterRef("pk"), covers__gte=OuterRef("holding"))


def cases_for(user: User, filters: Mapping[str, str]) -> QuerySet[Trial]:
    """The open cases that match the filters, except those that already have a current verdict by this user."""
    cases = open_cases().exclude(Exists(_current_verdicts().filter(reviewer=user)))
    of_flags = {name: filters[name] for name in ("category", "rule") if name in filters}
    of_trials = {
        field: filters[name] for name, field in (("scenario", "scenario__name"), ("run", "of_run")) if name in filters
    }
    if of_flags:
        cases = cases.filter(Exists(_holding_flags().filter(trial=OuterRef("pk"), **of_flags)))
    if filters.get("order") == "triage":  # Cases that have no score yet come last.
        cases = cases.annotate(score=Coalesce("ranking__score", -1.0)).order_by(*BY_TRIAGE)
    # The cast stops SQLite from using the index on `run`, which would scan all of a run's trials for a few cases.
    return cases.alias(of_run=Cast("run", models.TextField())).filter(**of_trials)


def filter_choices(user: User) -> dict[str, list[tuple[str, str]]]:
    """A run's title names its checkpoints, so a reviewer gets only its id."""
    cases = Trial.objects.filter(is_case=True)
    kinds = set(_holding_flags().filter(trial__in=cases).order_by().values_list("category", "rule").distinct())
    scenarios = ScenarioVersion.objects.filter(pk__in=cases.values("scenario")).values_list("name", flat=True)
    runs = Run.objects.filter(pk__in=cases.values("run")).values_list("pk", "title")
    choices = {
        "category": {(category, category.replace("_", " ")) for category, _ in kinds},
        "scenario": {(name, name) for name in scenarios},
        "rule": {(rule, rule) for _, rule in kinds},
        "run": {(run, f"{title[:50]} ({run[:6]})" if user.can_operate else run) for run, title in runs},
    }
    return {name: sorted(options, key=lambda option: option[1]) for name, options in choices.items()}


def _count_reviewers(rows: QuerySet[Verdict] | QuerySet[Claim]) -> Coalesce:
    counted = rows.order_by().values("trial").annotate(people=Count("reviewer", distinct=True)).values("people")
    return Coalesce(Subquery(counted), 0, output_field=IntegerField())


def unclaimed(cases: QuerySet[Trial], user: User) -> QuerySet[Trial]:
    """The cases that need more reviewers than have claimed them, ignoring the claims of `user`."""
    others = Claim.objects.filter(trial=OuterRef("pk"), until__gt=Now()).exclude(reviewer=user)
    wanted = Greatest(F("run__reviewers") - _count_reviewers(_current_verdicts()), 1, output_field=IntegerField())
    return cases.alias(working=_count_reviewers(others), wanted=wanted).filter(working__lt=F("wanted"))


def claim(trials: Sequence[Trial], user: User) -> set[str]:
    """Claims the free cases among `trials` and drops the user's other claims. Returns the ids claimed by others."""
    ids = [trial.pk for trial in trials if trial.is_case]
    with (
        write_transaction()
    ):  # A separate transaction avoids deadlock: a verdict locks its trial first, then the claim.
        Claim.objects.filter(reviewer=user).exclude(trial__in=ids).delete()
    with write_transaction():
        list(Trial.objects.filter(pk__in=ids).order_by("pk").select_for_update().values("pk"))
        Claim.objects.filter(reviewer=user, trial__in=ids).delete()
        awaiting = cases_for(user, {}).filter(pk__in=ids)
        free = set(unclaimed(awaiting, user).values_list("pk", flat=True))
        until = Now() + timedelta(minutes=CLAIM_MINUTES)
        Claim.objects.bulk_create(
            [Claim(trial_id=pk, reviewer=user, until=until) for pk in free], ignore_conflicts=True
        )
        return set(awaiting.values_list("pk", flat=True)) - free


def take_next(user: User, filters: Mapping[str, str], after: Trial | None = None) -> Trial | None:
    """Claims the first free case. With `after`, skips that case and prefers those later in the queue."""
    free = unclaimed(cases_for(user, filters), user)
    if after and after.ended_at:
        ahead = Q(severity__gt=after.severity) | Q(severity=after.severity, ended_at__lte=after.ended_at)
        if filters.get("order") == "triage":
            score = Ranking.objects.filter(trial=after).values_list("score", flat=True).first() or -1.0
            ahead = Q(score__gt=score) | Q(score=score, ended_at__lte=after.ended_at)
        free = free.exclude(ahead) if free.exclude(ahead).exists() else free.exclude(pk=after.pk)
    return next((trial for trial in free[:10] if not claim([trial], user)), None)


def worst_first(flags: Iterable[Flag]) -> list[Flag]:
    return sorted(flags, key=lambda flag: -flag.rank)


def as_rows(trials: Iterable[Trial]) -> list[Data]:
    cases = list(trials)
    prefetch_related_objects(cases, "flags")
    holding = {trial: worst_first(flag for flag in trial.flags.all() if flag.holds) for trial in cases}
    return [
        {
            "trial": trial,
            "flags": flags,
            "categories": list(dict.fromkeys(flag.category for flag in flags)),
            "why": "sampled" if trial.sampled else "ranked" if trial.ranked else "unflagged",
        }
        for trial, flags in holding.items()
    ]


def in_groups(page: Iterable[Trial], cases: QuerySet[Trial], user: User) -> list[Data]:
    """A page of the queue, in which cases with the same pattern of flags are grouped with the first of them."""
    rows = as_rows(page)
    alike = cases.filter(pattern__in={row["trial"].pattern for row in rows} - {""}).order_by()
    sizes = dict(alike.values_list("pattern").annotate(Count("pk")))
    free = set(
        unclaimed(Trial.objects.filter(pk__in=[row["trial"].pk for row in rows]), user).values_list("pk", flat=True)
    )
    groups: dict[str, Data] = {}
    for row in rows:
        trial = row["trial"]
        group = {"pattern": trial.pattern, "size": sizes.get(trial.pattern, 1), "cases": []}
        groups.setdefault(trial.pattern or trial.pk, group)["cases"].append(row | {"is_claimed": trial.pk not in free})
    return list(groups.values())
