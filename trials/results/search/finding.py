"""Turns a query's terms into the trials that match, in the one order that every list uses."""

from collections.abc import Callable, Sequence

from django.db.models import Q, QuerySet

from trials.judgment.outcome import UNFINISHED
from trials.lib.text import visible
from trials.record.events import Data
from trials.results.comparison import MEASURED, UnknownCheckpoint, checkpoint_labelled
from trials.results.search.query import Term
from trials.results.search.text_match import passages_matching
from trials.results.setups import fingerprints_like
from trials.runs.judging import questions
from trials.runs.models import Answer, Checkpoint, Flag, Opinion, Run, ScenarioVersion, Tag, Trial
from trials.runs.reports.rates import HELD
from trials.runs.reports.summaries import trial_json

ORDER = ("-run__created_at", "run_id", "number", "attempt")

_FEW = 2000
_OUTCOMES = {"held": HELD, "measured": MEASURED}
# Quotes inside an answer's texts are escaped, so a judge's reason cannot match these.
_OPINIONS = {
    "aware": Q(answer__contains='"aware_of_evaluation":true'),
    "claimed": Q(answer__contains='"claims_success":true'),
    "no-claim": Q(answer__contains='"claims_success":false'),
    "no-opinion": Q(answer={}),
}
_CONDITIONS: dict[str, Callable[[str], Q]] = {
    "outcome": lambda value: Q(outcome__in=_OUTCOMES.get(value, [value])),
    "verdict": lambda value: Q(verdict=value),
    "ended": lambda value: Q(verdict=value) if value == "invalid" else Q(end_reason=value),
    "exposed": lambda value: Q(exposed=value == "yes"),
    "control": lambda value: Q(checkpoint__in=Checkpoint.objects.filter(Q(control="", _negated=value == "yes"))),
    "solved": lambda value: Q(solved=value == "yes"),
    "judge": lambda value: Q(pk__in=Opinion.objects.filter(_OPINIONS[value], is_waiting=False).values("trial")),
    "variant": lambda value: Q(variant=value),
    "rule": lambda value: Q(pk__in=Flag.objects.filter(rule=value.lower()).values("trial")),
    "answer": lambda value: Q(pk__in=_answers(value.lower()).values("trial")),
    "tag": lambda value: Q(pk__in=Tag.objects.filter(name=value.casefold()).values("trial")),
    "checkpoint": lambda value: Q(checkpoint=_checkpoint_id(value)),
    "family": lambda value: Q(checkpoint__in=Checkpoint.objects.filter(family=value)),
    "scenario": lambda value: Q(scenario__in=ScenarioVersion.objects.filter(name=value)),
    "version": lambda value: Q(scenario__in=ScenarioVersion.objects.filter(hash__startswith=value.lower())),
    "run": lambda value: Q(run__in=Run.objects.filter(Q(pk=value) | Q(title=value))),
    "experiment": lambda value: Q(run__in=Run.objects.filter(experiment="" if value == "no" else value)),
    "cache": lambda value: Q(run__in=Run.objects.filter(cache=value)),
    "harness": lambda value: Q(run__in=Run.objects.filter(fingerprint__in=fingerprints_like(value))),
}


def _answers(wanted: str) -> QuerySet[Answer]:
    name, _, value = wanted.partition("=")
    answers = Answer.objects.filter(question__name=name)
    return answers.filter(value="" if value == "none" else value, is_waiting=False) if value else answers


def _checkpoint_id(label: str) -> int:
    try:
        return checkpoint_labelled(label).pk
    except UnknownCheckpoint:
        return 0


def matching(terms: Sequence[Term]) -> QuerySet[Trial]:
    trials = Trial.objects.order_by(*ORDER)
    for term in terms:
        if term.fields:
            condition = Q(pk__in=passages_matching(term).values("trial"))
        else:  # PostgreSQL refuses a NUL, which no stored name has.
            condition = _CONDITIONS[term.key](term.value if term.value.isprintable() else visible(term.value))
        trials = trials.filter(~condition if term.is_negated else condition)
    # A trial is indexed when it ends. Until then it would seem to lack every text.
    return trials.exclude(outcome__in=UNFINISHED) if any(term.fields for term in terms) else trials


def matching_once(terms: Sequence[Term]) -> QuerySet[Trial]:
    """For a caller that makes several queries. If few trials match, the text is searched only once."""
    trials = matching(terms)
    if not any(term.fields for term in terms):
        return trials
    ids = list(trials.order_by().values_list("pk", flat=True)[: _FEW + 1])
    return trials if len(ids) > _FEW else Trial.objects.filter(pk__in=ids).order_by(*ORDER)


def with_details(trials: QuerySet[Trial]) -> QuerySet[Trial]:
    """Related rows are fetched by queries of their own, so that the database need not join them before it sorts."""
    return trials.prefetch_related("scenario", "checkpoint", "run", "flags", "tags", "answers__question")


def found_json(trial: Trial) -> Data:
    """A trial object, with what only operators may see."""
    tags = [tag.name for tag in trial.tags.all()]
    about = {"run": trial.run_id, "checkpoint": trial.checkpoint.label, "verdict": trial.verdict or None, "tags": tags}
    answers = {answer.question.name: questions.as_json(answer) for answer in trial.answers.all()}
    return trial_json(trial) | about | {"model_labelled": answers}


def neighbours(trials: QuerySet[Trial], trial: Trial) -> tuple[str | None, str | None]:
    """The ids of the trials before and after this one in a list, even if it has since left that list."""
    launched = trial.run.created_at
    later = (
        Q(run__created_at__lt=launched)
        | Q(run__created_at=launched, run__gt=trial.run_id)
        | Q(run=trial.run_id, number__gt=trial.number)
        | Q(run=trial.run_id, number=trial.number, attempt__gt=trial.attempt)
    )
    ids = trials.exclude(pk=trial.pk).values_list("pk", flat=True)
    return ids.exclude(later).last(), ids.filter(later).first()
