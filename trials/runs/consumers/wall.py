"""The websocket that sends operators a run's running trials, as tiles."""

import asyncio
import functools
import json
import time
from collections.abc import Coroutine
from typing import Any

from trials.accounts.models import User
from trials.record.events import Data
from trials.runs.consumers.base import GuardedConsumer, logging_database_errors, shared_read
from trials.runs.models import Run
from trials.runs.reports.wall import wall_of

_POLL_SECONDS = 0.4


class WallConsumer(GuardedConsumer):
    """Polls, so that the cost and the number of messages stay the same however busy the trials are."""

    def admits(self, user: User) -> bool:
        self._run_id = self.scope["url_route"]["kwargs"]["run_id"]
        return user.can_operate and Run.objects.filter(pk=self._run_id).exists()

    def jobs(self) -> list[Coroutine[Any, Any, None]]:
        return [self._poll()]

    async def _poll(self) -> None:
        sent: Data = {}
        while True:
            with logging_database_errors():
                since, query = time.monotonic() - _POLL_SECONDS / 2, functools.partial(wall_of, self._run_id)
                if (wall := await shared_read(("wall", self._run_id), since, query)) != sent:
                    known = {tile["id"]: tile for tile in sent.get("tiles", ())}
                    changed = [tile for tile in wall["tiles"] if tile != known.get(tile["id"])]
                    order = [tile["id"] for tile in wall["tiles"]]
                    await self.send(json.dumps({"type": "wall", **wall, "order": order, "tiles": changed}))
                    sent = wall
            await asyncio.sleep(_POLL_SECONDS)
