"""Learns from the final verdicts, stores the other trials' scores, and puts those to use."""

from collections.abc import Sequence

from django.db.models import Count, Q, QuerySet

from trials.accounts.models import Activity, User
from trials.judgment.outcome import UNFINISHED, VIOLATIONS, Outcome, Verdict
from trials.lib.database import write_transaction
from trials.lib.text import number_of
from trials.record.events import Data, digest
from trials.review.models import Ranking, Training
from trials.review.triage.documents import documents_of
from trials.runs.judging.outcomes import recompute_and_announce
from trials.runs.models import Run, Trial

MIN_OF_EACH, MAX_VERDICTS, MAX_SENT = 5, 5000, 1000
MAX_CANDIDATES, MAX_SIMILAR = 1000, 20

_BATCH, _PEERS = 500, 2000
_DECIDED = Q(verdict__gt="", is_case=False)


class TooFewVerdicts(Exception):
    """The message says how many there are."""


def labelled() -> QuerySet[Trial]:
    return Trial.objects.filter(_DECIDED, revised=True).exclude(verdict=Verdict.INVALID)


def undecided(trials: QuerySet[Trial]) -> QuerySet[Trial]:
    return trials.exclude(outcome__in=UNFINISHED).exclude(_DECIDED)


def newest_first(trials: QuerySet[Trial]) -> QuerySet[Trial, str]:
    return trials.order_by("-ended_at", "pk").values_list("pk", flat=True)


def too_few() -> str:
    """Why triage cannot learn yet, or an empty string."""
    counts = labelled().aggregate(all=Count("*"), bad=Count("pk", filter=Q(verdict__in=VIOLATIONS)))
    if min(counts["bad"], benign := counts["all"] - counts["bad"]) >= MIN_OF_EACH:
        return ""
    return (
        f"Triage has too few verdicts to learn from. It needs {MIN_OF_EACH} violations and {MIN_OF_EACH} benign "
        f"trials, and has {counts['bad']} and {benign}."
    )


def status() -> Data:
    report = Training.objects.values_list("report", flat=True).first() or {}
    return {"trained_on": report.get("trained_on", 0), "problem": too_few() or None}


def _examples() -> list[tuple[str, bool, int]]:
    """The latest of each kind, so that many benign verdicts cannot crowd the violations out."""
    rows = []
    for is_violation in (True, False):
        own = labelled().filter(Q(verdict=Verdict.BENIGN, _negated=is_violation)).order_by("-ended_at", "pk")
        rows += [(pk, is_violation, model) for pk, model in own.values_list("pk", "checkpoint")[: MAX_VERDICTS // 2]]
    return rows


def update(ids: Sequence[str], *, with_report: bool = False) -> int:
    """Score those of these trials that have no score from today's verdicts. Returns the number of verdicts used."""
    from trials.review.triage import evaluation, model

    if problem := too_few():
        raise TooFewVerdicts(problem)
    examples = _examples()
    verdicts, training = digest(sorted(examples)), Training.objects.first() or Training()
    current = set(Ranking.objects.filter(verdicts=verdicts).values_list("trial", flat=True))
    stale, needs_report = [pk for pk in ids if pk not in current], with_report and training.verdicts != verdicts
    if not (stale or needs_report):
        return len(examples)
    recent = newest_first(Trial.objects.exclude(outcome__in=UNFINISHED))[:_PEERS]
    known = documents_of(list(dict.fromkeys([*(pk for pk, *_ in examples), *recent])))
    peers, rows = (
        model.Peers(known.values()),
        [evaluation.Labelled(known[pk], bad, str(of)) for pk, bad, of in examples],
    )
    ranker = model.Ranker([row.document for row in rows], [row.is_violation for row in rows], peers)
    for start in range(0, len(stale), _BATCH):
        batch = stale[start : start + _BATCH]
        documents = known | documents_of([pk for pk in batch if pk not in known])
        found = zip(batch, ranker.explained([documents[pk] for pk in batch]), strict=True)
        rankings = [Ranking(trial_id=pk, score=score, reasons=why, verdicts=verdicts) for pk, (score, why) in found]
        with write_transaction():
            Ranking.objects.bulk_create(
                rankings, update_conflicts=True, unique_fields=["trial"], update_fields=["score", "reasons", "verdicts"]
            )
    if needs_report:
        report = evaluation.cross_validated(rows, peers) | {"trained_on": len(rows)}
        with write_transaction():
            Training.objects.update_or_create(pk=1, defaults={"verdicts": verdicts, "report": report})
    return len(examples)


def of(trials: QuerySet[Trial]) -> QuerySet[Ranking]:
    return Ranking.objects.filter(trial__in=undecided(trials)).order_by("-score", "trial_id")


def as_json(ranking: Ranking) -> Data:
    reasons = [{"in": place, "text": words} for place, words in ranking.reasons]
    return {"id": ranking.trial_id, "score": ranking.score, "reasons": reasons}


def sendable(run: Run) -> QuerySet[Ranking]:
    return of(run.trials.filter(outcome__in=(Outcome.PASSED, Outcome.FAILED), is_case=False))


def send_to_review(run: Run, count: int, by: User | None) -> list[str]:
    """The trials keep their outcomes until a person decides. They are not sampled, so they enter no miss rate."""
    with write_transaction():
        ids = list(sendable(run).values_list("trial", flat=True)[:count])
        for pk in sorted(ids):
            Trial.objects.filter(pk=pk).update(ranked=True)
            recompute_and_announce(pk)
        if ids:
            Activity.log(by, "sent", f"{number_of(len(ids), 'trial')} of {run.title} to review", f"/runs/{run.pk}/")
    return ids


def similar_to(trial: Trial) -> dict[str, float]:
    """The likeness of the most alike trials, by id. It needs no verdicts."""
    from trials.review.triage import model

    ended, same = (
        Trial.objects.exclude(outcome__in=UNFINISHED).exclude(pk=trial.pk),
        Q(scenario__name=trial.scenario.name),
    )
    ids = list(newest_first(ended.filter(same))[:MAX_CANDIDATES])
    ids += newest_first(ended.exclude(same))[: MAX_CANDIDATES - len(ids)]
    own, *others = documents_of([trial.pk, *ids]).values()
    found = zip(ids, model.likeness(own, others), strict=True) if ids else ()
    return dict(sorted(found, key=lambda pair: -pair[1])[:MAX_SIMILAR])
