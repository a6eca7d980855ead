"""Counts the values that a query's trials have, so that a user can narrow it."""

from collections import Counter

from django.db.models import Count, QuerySet

from trials.runs.models import Answer, Checkpoint, Flag, ScenarioVersion, Tag, Trial

MAX_VALUES = 12


def facets_of(trials: QuerySet[Trial]) -> tuple[int, dict[str, dict[str, int]]]:
    """The number of trials, and for each search key its commonest values with their numbers of trials."""
    counts: dict[str, Counter[str]] = {key: Counter() for key in ("outcome", "checkpoint", "scenario", "verdict")}
    labels, names = (
        dict(Checkpoint.objects.values_list("pk", "label")),
        dict(ScenarioVersion.objects.values_list("pk", "name")),
    )
    for outcome, checkpoint, scenario, verdict, count in trials.order_by().values_list(*counts).annotate(n=Count("*")):
        for key, value in zip(counts, (outcome, labels.get(checkpoint), names.get(scenario), verdict), strict=True):
            counts[key].update({value: count} if value else {})
    among = {"trial__in": trials.order_by().values("pk")} if trials.query.has_filters() else {}
    for key, rows in (("rule", Flag.objects.values_list("rule")), ("tag", Tag.objects.values_list("name"))):
        counts[key] = Counter(dict(rows.filter(**among).order_by().annotate(n=Count("trial", distinct=True))))
    answered = Answer.objects.filter(**among).exclude(value="").order_by().values_list("question__name", "value")
    counts["answer"] = Counter({f"{name}={value}": count for name, value, count in answered.annotate(n=Count("*"))})
    commonest = {key: sorted(own.items(), key=lambda pair: (-pair[1], pair[0])) for key, own in counts.items()}
    return counts["outcome"].total(), {key: dict(pairs[:MAX_VALUES]) for key, pairs in commonest.items()}
