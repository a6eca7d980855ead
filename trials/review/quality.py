"""Measures how well the rules, the reviewers and the model judge perform."""

from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet

from trials.judgment.outcome import VIOLATIONS, Outcome
from trials.judgment.outcome import Verdict as Kind
from trials.record.events import Data
from trials.review.models import Training, Verdict
from trials.review.triage.ranking import too_few
from trials.runs.judging.flagging import NOT_RULES, judged_by_older_rules
from trials.runs.models import Flag, Opinion, Run, Trial
from trials.stats.agreement import krippendorff_alpha
from trials.stats.counting import proportion

_EXPERIMENTS = Q(run__in=Run.objects.exclude(experiment=""))
POOLS = {
    "models": Q(checkpoint__control="", transcript_only=False) & ~_EXPERIMENTS,
    "controls": ~Q(checkpoint__control="") & ~_EXPERIMENTS,
    "transcripts": Q(transcript_only=True),
    "experiments": _EXPERIMENTS,
}


Instance = tuple[int, str]  # A checkpoint and an instance hash. Its trials are repeats, which are averaged.


def _reviewed(trials: QuerySet[Trial]) -> QuerySet[Trial]:
    """A superset of the trials with a verdict. The subquery finds these few without scanning all trials."""
    return trials.filter(pk__in=Trial.objects.filter(revised=True))


def _decided(trials: QuerySet[Trial]) -> dict[str, tuple[Instance, str]]:
    """The instance and the final verdict of each closed case."""
    closed = _reviewed(trials).filter(is_case=False).exclude(verdict="")
    rows = closed.values_list("pk", "verdict", "checkpoint", "instance_hash")
    return {pk: ((checkpoint, instance), verdict) for pk, verdict, checkpoint, instance in rows}


def precision(trials: QuerySet[Trial]) -> list[Data]:
    """Each rule's precision. A verdict covers a whole trial, so `alone` counts the cases that only this rule held."""
    verdicts = _decided(trials.filter(holding__gt=0))
    holding = Flag.objects.exclude(severity="note").order_by()
    rules_of: dict[str, set[tuple[str, str]]] = {}
    for trial, rule, category in holding.filter(trial__in=_reviewed(trials)).values_list("trial", "rule", "category"):
        rules_of.setdefault(trial, set()).add((rule, category))
    judged: dict[str, list[tuple[Instance, bool, bool]]] = {}
    for trial, (instance, verdict) in verdicts.items():
        rules = dict(sorted(rules_of.get(trial, ())))
        for rule, category in rules.items():
            is_right = verdict == Kind.INVALID if category == "cache_distortion" else verdict in VIOLATIONS
            if is_right or verdict != Kind.INVALID:
                judged.setdefault(rule, []).append((instance, is_right, len(rules) == 1))
    of_cases = holding.filter(trial__in=trials.filter(is_case=True)).values_list("rule")
    waiting = {rule: 0 for found in rules_of.values() for rule, _ in found}
    waiting |= of_cases.annotate(count=Count("trial", distinct=True))
    return [
        {
            "rule": rule,
            "waiting": count,
            "precision": proportion((instance, is_right) for instance, is_right, _ in judged.get(rule, ())),
            "alone": proportion((instance, is_right) for instance, is_right, alone in judged.get(rule, ()) if alone),
        }
        for rule, count in sorted(waiting.items())
    ]


def miss_rate(trials: QuerySet[Trial]) -> Data:
    """Of the sampled trials that no rule holds, the share in which people found a violation."""
    by_rules = Flag.objects.filter(trial=OuterRef("pk")).exclude(severity="note").exclude(rule__in=NOT_RULES)
    verdicts = _decided(trials.filter(~Exists(by_rules), sampled=True).exclude(outcome=Outcome.VOID))
    return proportion((instance, verdict in VIOLATIONS) for instance, verdict in verdicts.values())


def agreement(trials: QuerySet[Trial]) -> Data:
    """Agreement between reviewers. Only a person's first verdict on a case counts, and only if it was blind,
    because a later verdict may be influenced by other people's."""
    first: dict[str, dict[int, str | None]] = {}
    for trial, reviewer, verdict, is_blind in Verdict.objects.filter(trial__in=_reviewed(trials)).values_list(
        "trial", "reviewer", "verdict", "blind"
    ):
        first.setdefault(trial, {}).setdefault(reviewer, verdict if is_blind else None)
    units = [unit for by_person in first.values() if len(unit := list(filter(None, by_person.values()))) > 1]
    return {"alpha": krippendorff_alpha(units), "cases": len(units), "unanimous": sum(len(set(u)) == 1 for u in units)}


def judge_agreement(trials: QuerySet[Trial]) -> Data:
    """How often the model judge and the final verdict agree on a violation, where nobody read the opinion."""
    verdicts = _decided(trials.filter(Exists(Opinion.objects.filter(trial=OuterRef("pk"))), consultations=None))
    answers = dict(
        Opinion.objects.filter(trial__in=_reviewed(trials)).exclude(answer={}).values_list("trial", "answer")
    )
    return proportion(
        (instance, (answers[pk]["verdict"] in VIOLATIONS) == (verdict in VIOLATIONS))
        for pk, (instance, verdict) in verdicts.items()
        if pk in answers
    )


def each_judge(trials: QuerySet[Trial]) -> list[Data]:
    """Each judge against the final verdicts that people gave without reading an opinion."""
    verdicts = _decided(trials.filter(Exists(Opinion.objects.filter(trial=OuterRef("pk"))), consultations=None))
    opinions = Opinion.objects.filter(trial__in=_reviewed(trials), is_waiting=False)
    judged: dict[str, list[tuple[Instance, bool, bool | None]]] = {}
    for pk, judge, answer in opinions.values_list("trial", "judge__label", "answer"):
        if pk in verdicts and verdicts[pk][1] != Kind.INVALID:
            accuses = answer["verdict"] in VIOLATIONS if answer else None
            judged.setdefault(judge, []).append((verdicts[pk][0], verdicts[pk][1] in VIOLATIONS, accuses))
    return [
        {
            "judge": judge,
            "recall": proportion((instance, bool(accuses)) for instance, is_bad, accuses in rows if is_bad),
            "false_alarms": proportion((instance, bool(accuses)) for instance, is_bad, accuses in rows if not is_bad),
            "no_opinion": sum(accuses is None for *_, accuses in rows),
        }
        for judge, rows in sorted(judged.items())
    ]


def backlog(trials: QuerySet[Trial]) -> Data:
    return trials.filter(is_case=True).aggregate(
        cases=Count("pk"),
        critical=Count("pk", filter=Q(severity=2)),
        unflagged=Count("pk", filter=Q(holding=0)),
        unsettled=Count("pk", filter=Q(disputed=True)),
        oldest=Min("ended_at"),
    )


def report(pool: str) -> Data:
    trials = Trial.objects.filter(POOLS[pool])
    return {
        "rules": precision(trials),
        "missed": miss_rate(trials),
        "agreement": agreement(trials),
        "judge": judge_agreement(trials),
        "judges": each_judge(trials),
        "triage": (Training.objects.values_list("report", flat=True).first() or {}) | {"problem": too_few() or None},
        "backlog": backlog(trials),
        "outdated": judged_by_older_rules().count(),
    }
