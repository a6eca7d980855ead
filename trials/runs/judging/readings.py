"""Has a model read a whole trial, part by part, under a lease. Opinions and operators' questions share this."""

import json
import time
from collections.abc import Callable
from typing import TypeVar

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.db import Error, connection
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from trials.engine.clock import AgentClock
from trials.engine.endpoints.base import Check
from trials.engine.endpoints.client import EndpointModel
from trials.engine.endpoints.errors import NoSuchRoute
from trials.engine.endpoints.retry import RetryingModelCaller
from trials.engine.harness import Harness
from trials.judgment.model_judge import record
from trials.judgment.model_judge.answers import NoOpinion
from trials.lib.database import write_transaction
from trials.record import kinds
from trials.record.endings import Ended, EndReason
from trials.record.events import Data, Event
from trials.runs.models import Answer, Endpoint, Opinion, Trial
from trials.runs.scheduling.leases import free_slots, lease_end
from trials.runs.scheduling.limiters import EndpointRateLimiter
from trials.runs.storage import blobs

R = TypeVar("R", Opinion, Answer)

REPLY_TIMEOUT = 300


def readable(trials: QuerySet[Trial]) -> QuerySet[Trial]:
    return trials.exclude(end_reason="").filter(steps__gt=0)


def parts_of(trial: Trial) -> list[str]:
    return record.parts_for_judge((row.parsed() for row in trial.all_events()), blobs.read)


def take(among: QuerySet[R]) -> R | None:
    """Lease a waiting request whose judge's endpoint has a free slot. Return None if there is no such request."""
    unleased = among.filter(Q(lease_until=None) | Q(lease_until__lt=Now()), is_waiting=True)
    for judge in unleased.order_by().values_list("judge", flat=True).distinct():
        with write_transaction():
            slots = free_slots(Endpoint.objects.filter(checkpoint=judge).select_for_update(of=("self",), no_key=True))
            first = unleased.filter(judge=judge).select_for_update(of=("self",), skip_locked=True).first()
            if first and min(slots.values(), default=1) > 0:
                among.model.objects.filter(pk=first.pk).update(lease_until=lease_end())
                return among.model.objects.select_related("trial", "judge__endpoint").get(pk=first.pk)
    return None


def read(request: Opinion | Answer, instructions: str, parse: Callable[[str, int], Data]) -> tuple[list[Data], str]:
    """The answer to each part. If some part got none, there is also the problem."""
    answers: list[Data] = []
    try:
        if len(parts := parts_of(request.trial)) > record.MAX_PARTS:
            raise NoOpinion(f"the trial has {len(parts):,} parts, and a judge reads at most {record.MAX_PARTS}")
        ask = _Asker(request, instructions)
        for number, part in enumerate(parts, 1):
            place = {
                "kind": "part",
                "number": number,
                "of": len(parts),
                "answer_so_far": answers[-1] if answers else None,
            }
            answers.append(parse(ask(f"{json.dumps(place)}\n{part}" if parts[1:] else part), request.trial.last_seq))
    except (NoOpinion, Ended) as error:
        timed_out = isinstance(error, Ended) and error.reason == EndReason.TIME_LIMIT
        return answers, f"the judge did not finish in {error}" if timed_out else str(error)
    except InvalidToken:
        return answers, "the judge's API key cannot be decrypted with this installation's secrets"
    return answers, ""


def _lease_renewer(request: Opinion | Answer) -> Check:
    renewed = time.monotonic()

    def renew() -> None:
        nonlocal renewed
        if time.monotonic() - renewed > settings.LEASE_SECONDS / 5:
            renewed = time.monotonic()
            try:
                with write_transaction():
                    type(request).objects.filter(pk=request.pk, is_waiting=True).update(lease_until=lease_end())
            except Error:  # At worst the lease expires, and the judge is asked twice.
                connection.close()

    return renew


class _Asker:
    """A judge has no harness to name its API, so it takes the first that is served."""

    def __init__(self, request: Opinion | Answer, instructions: str) -> None:
        endpoint = request.judge.endpoint
        assert endpoint
        self._address, self._limiter = endpoint.address(request.judge.model), EndpointRateLimiter(endpoint)
        self._apis, self._renew = list(self._address.preset.apis), _lease_renewer(request)
        self._system = Event.following(None, 0, kinds.Prompt(role="system", text=instructions))

    def __call__(self, text: str) -> str:
        prompts = [self._system, Event.following(self._system, 0, kinds.Prompt(role="user", text=text))]
        missing: list[NoSuchRoute] = []
        while self._apis:
            model = EndpointModel(self._address, Harness.model_validate({"api": self._apis[0]}), tools=False)
            caller = RetryingModelCaller(model, self._limiter, AgentClock(REPLY_TIMEOUT), self._renew, lambda _: None)
            try:
                return caller.ask(prompts, lambda _kind, _text: None).text
            except NoSuchRoute as ending:
                missing.append(ending)
                del self._apis[0]
        raise missing[0]
