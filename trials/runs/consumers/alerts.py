"""Critical flags, as they are raised."""

import asyncio
import contextlib
import functools
import json
import time
from collections.abc import Coroutine
from typing import Any

from django.db import Error

from trials.accounts.models import User
from trials.engine.events import Data
from trials.runs import live
from trials.runs.consumers.base import GuardedConsumer, read, read_together
from trials.runs.models import Flag
from trials.runs.reports import flag_json

_NEWEST = 50
_POLL = 0.5  # For the flags of another process, which never reach the in-memory layer.


def _newest() -> list[int]:
    return list(Flag.objects.filter(severity="critical").order_by("-pk").values_list("pk", flat=True)[:_NEWEST])


def _alerts(keys: set[int]) -> list[Data]:
    return [
        {"type": "alert", "trial": flag.trial_id, "scenario": flag.trial.scenario.name, "flag": flag_json(flag)}
        for flag in Flag.objects.filter(pk__in=keys).select_related("trial__scenario")
    ]


class AlertConsumer(GuardedConsumer):
    _told: set[int] | None = None

    def admits(self, user: User) -> bool:
        if self._told is None:
            self._told = set(_newest())
        return user.can_operate

    def jobs(self) -> list[Coroutine[Any, Any, None]]:
        self._news = asyncio.Event()
        return [live.listen(live.ALERTS, lambda _message: self._news.set()), self._tell()]

    async def _tell(self) -> None:
        looked = time.monotonic()
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL):  # Python 3.11's `wait_for` can swallow a cancellation.
                    await self._news.wait()
            since = time.monotonic() if self._news.is_set() else looked
            self._news.clear()
            with contextlib.suppress(Error):
                newest = set(await read_together(live.ALERTS, since, _newest))
                if untold := newest - (self._told or set()):
                    for alert in await read(functools.partial(_alerts, untold)):
                        await self.send(json.dumps(alert))
                self._told = newest
            looked = time.monotonic()
