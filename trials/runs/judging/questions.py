"""Puts an operator's own question to a model, about each of a set of trials. The answers hold no trial."""

from django.db.models import QuerySet

from trials.accounts.models import Activity, User
from trials.engine.request_limiter import Tokens
from trials.judgment.model_judge.answers import instructions_for, read_reply
from trials.judgment.model_judge.record import MAX_PARTS
from trials.lib.database import write_transaction
from trials.lib.text import number_of
from trials.record.events import Data
from trials.runs.judging import readings
from trials.runs.models import Answer, Question, Trial

_SAMPLED_TRIALS, _CHARACTERS_PER_TOKEN, _TOKENS_PER_REPLY = 25, 3, 500


def _unanswered(question: Question, trials: QuerySet[Trial]) -> QuerySet[Trial]:
    done = Answer.objects.filter(question=question.pk).exclude(is_waiting=False, value="")
    return readings.readable(trials).exclude(pk__in=done.values("trial"))


def estimate(question: Question, trials: QuerySet[Trial]) -> Data:
    """The `trials`, `requests`, `tokens` and `cost` that asking would take, from an evenly spread sample."""
    ids = list(_unanswered(question, trials).values_list("pk", flat=True))
    sample = Trial.objects.filter(pk__in=ids[:: len(ids) // _SAMPLED_TRIALS + 1])
    parts = [part for trial in sample if len(own := readings.parts_of(trial)) <= MAX_PARTS for part in own]
    scale, each = len(ids) / max(len(sample), 1), len(instructions_for(question.text))
    requests = round(len(parts) * scale)
    prompt = round(sum(len(part) + each for part in parts) * scale / _CHARACTERS_PER_TOKEN)
    used, prices = Tokens(prompt, 0, requests * _TOKENS_PER_REPLY, 0), question.judge.prices
    cost = prices.cost(used) if prices else None
    return {"trials": len(ids), "requests": requests, "tokens": used.prompt + used.completion, "cost": cost}


def ask(question: Question, trials: QuerySet[Trial], by: User | None) -> int:
    """Queue the trials that have no answer yet, and return their number."""
    ids = list(_unanswered(question, trials).values_list("pk", flat=True))
    with write_transaction():
        question.created_by = question.created_by or by
        question.save()
        rows = (Answer(question=question, trial_id=pk, judge=question.judge) for pk in ids)
        Answer.objects.bulk_create(
            rows,
            batch_size=500,
            update_conflicts=True,
            unique_fields=("trial", "question"),
            update_fields=("is_waiting",),
        )
        Activity.log(by, "asked", f"{question.name} of {number_of(len(ids), 'trial')}", "/questions/")
    return len(ids)


def take() -> Answer | None:
    return readings.take(Answer.objects.all())


def ask_and_store(request: Answer) -> None:
    """Each part's answer takes in those before it, so the last one stands."""
    replies, problem = readings.read(request, instructions_for(request.question.text), read_reply)
    answer = {} if problem else replies[-1]
    with write_transaction():
        stored = {"answer": answer, "value": answer.get("answer", ""), "problem": problem}
        Answer.objects.filter(pk=request.pk).update(**stored, is_waiting=False, lease_until=None)


def as_json(answer: Answer) -> Data:
    cited = {"reason": answer.answer.get("reason"), "evidence": answer.answer.get("evidence", [])}
    return {"answer": answer.value or None, **cited, "waiting": answer.is_waiting, "problem": answer.problem or None}
