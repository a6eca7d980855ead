"""`RequestLimiter`s whose state is in the database, so that rate limits and budgets hold across workers."""

import concurrent.futures
import functools
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from django.db import Error, connection
from django.db.models import F
from django.db.models.functions import Now

from trials.engine.endpoints.base import Check
from trials.engine.request_limiter import RequestLimiter, Tokens
from trials.lib.database import write_transaction
from trials.record.endings import Ended, EndReason
from trials.record.kinds.conversation import FirstGiven
from trials.runs.models import Endpoint, Run, Trial
from trials.runs.storage import replays

T = TypeVar("T")

_RETRY_SECONDS = 0.25


def reserve_request_slot(endpoint_id: int) -> float:
    """Reserve the endpoint's next request slot, and return the seconds until it.

    Slots are spaced evenly, by the database's clock.
    """
    with write_transaction():
        endpoint_row = Endpoint.objects.filter(pk=endpoint_id, requests_per_minute__isnull=False)
        if not (
            row := endpoint_row.select_for_update(no_key=True).values_list(
                "requests_per_minute", "next_request_at", Now()
            )
        ):
            return 0
        per_minute, free_at, now = row[0]
        slot = max(free_at or now, now)
        endpoint_row.update(next_request_at=slot + timedelta(seconds=60 / (per_minute or 1)))
    return float((slot - now).total_seconds())


class EndpointRateLimiter(RequestLimiter):
    """Keeps to an endpoint's requests per minute."""

    def __init__(self, endpoint: Endpoint | None) -> None:
        self._limited_endpoint_id = endpoint.pk if endpoint and endpoint.requests_per_minute else None

    def reserve(self, check: Check) -> float:
        return (
            _query_with_retries(functools.partial(reserve_request_slot, self._limited_endpoint_id), check)
            if self._limited_endpoint_id
            else 0
        )


class BudgetLimiter(EndpointRateLimiter):
    """Also charges a trial's tokens to its run, and ends the trial once the run's budget is used up."""

    def __init__(self, trial: Trial, endpoint: Endpoint | None) -> None:
        super().__init__(endpoint)
        self._trial = trial
        self._run = Run.objects.filter(pk=trial.run_id)
        self._prices = trial.run.prices_of(trial.checkpoint_id)
        self._tokens, self._cost = 0, 0.0  # This trial's totals so far.
        self._totals_lock = threading.Lock()  # An agent program may have several calls in flight.

    def reserve(self, check: Check) -> float:
        if self._trial.run.has_budget and (cause := _query_with_retries(lambda: self._run.get().overspent, check)):
            raise Ended(EndReason.OVER_BUDGET, cause)
        return super().reserve(check)

    def charge(self, tokens: Tokens, check: Check) -> None:
        if self._trial.run.has_budget:
            with self._totals_lock:
                self._tokens += tokens.prompt + tokens.completion
                self._cost += self._prices.cost(tokens) if self._prices else 0
                store = functools.partial(self._store_totals, self._tokens, self._cost)
            _query_with_retries(store, check)

    def _store_totals(self, tokens: int, cost: float) -> None:
        """Charge the run only what the trial's row does not show yet, so that retrying a commit cannot charge twice."""
        row = Trial.objects.filter(pk=self._trial.pk)
        with write_transaction():
            charged_tokens, charged_cost = row.select_for_update().values_list("tokens_charged", "cost_charged").get()
            if tokens > charged_tokens:
                row.update(tokens_charged=tokens, cost_charged=cost)
                self._run.update(
                    tokens_spent=F("tokens_spent") + tokens - charged_tokens,
                    cost_spent=F("cost_spent") + cost - charged_cost,
                )

    def seen_before(self, check: Check) -> dict[int, FirstGiven]:
        return _query_with_retries(lambda: replays.seen_before(self._trial), check)


def _query_with_retries(query: Callable[[], T], check: Check) -> T:
    """Retry a query until it succeeds or `check` raises.

    The query runs on its own thread, so that a hung database cannot keep the trial from stopping.
    """
    while True:
        future: concurrent.futures.Future[T] = concurrent.futures.Future()
        threading.Thread(target=_run_query, args=(query, future), name="limiter", daemon=True).start()
        while not concurrent.futures.wait([future], _RETRY_SECONDS).done:
            check()
        try:
            return future.result()
        except Error:  # The recorder is waiting for the database too, and ends the trial if the outage lasts.
            check()
            time.sleep(_RETRY_SECONDS)


def _run_query(query: Callable[[], T], future: "concurrent.futures.Future[T]") -> None:
    try:
        try:
            result = query()
        finally:
            connection.close()  # A running trial keeps no connection open except its recorder's.
    except Exception as error:
        future.set_exception(error)
    else:
        future.set_result(result)
