"""One trial's events, state and streaming text."""

import asyncio
import contextlib
import json
import time
from collections.abc import Coroutine
from typing import Any
from urllib.parse import parse_qs

from django.db import Error

from trials.accounts.models import User
from trials.engine.events import Data
from trials.runs import live
from trials.runs.consumers.base import GuardedConsumer, read, read_together
from trials.runs.models import Event, Trial
from trials.runs.reports import trial_json

_PAGE = 1000
_MOST_WAITING = 2000
# Announcements can be lost, and those of another process never reach the in-memory layer.
_POLL_WHILE_RUNNING, _POLL_AFTERWARDS = 0.4, 2.0


class TrialConsumer(GuardedConsumer):
    def admits(self, user: User) -> bool:
        self._trial_id = self.scope["url_route"]["kwargs"].get("trial_id", "")
        after = self._after = parse_qs(self.scope["query_string"].decode("latin-1")).get("after", ["0"])[0]
        return after.isascii() and after.isdecimal() and len(after) < 10 and Trial.find(self._trial_id) is not None

    def jobs(self) -> list[Coroutine[Any, Any, None]]:
        self._sent = int(self._after)
        self._state: Data = {}
        self._looked = time.monotonic()
        self._turn = asyncio.Lock()
        self._news: asyncio.Queue[tuple[Data, float]] = asyncio.Queue(_MOST_WAITING)
        return [live.listen(live.group_of(self._trial_id), self._hear), self._relay(), self._poll()]

    def _hear(self, message: Data) -> None:
        with contextlib.suppress(asyncio.QueueFull):  # The poller makes up for it.
            self._news.put_nowait((message, time.monotonic()))

    async def _relay(self) -> None:
        while True:
            message, heard = await self._news.get()
            await (self.send(message["text"]) if message["type"] == "delta" else self._stored(message, heard))

    async def _stored(self, message: Data, heard: float) -> None:
        async with self._turn:
            if message.get("first") == self._sent + 1:
                await self._send_lines(message["lines"])
                if not message["state_changed"]:
                    return
            with contextlib.suppress(Error):  # The poller tries again.
                await self._catch_up(heard)

    async def _poll(self) -> None:
        while True:
            with contextlib.suppress(Error):
                async with self._turn:
                    await self._catch_up(self._looked)
            await asyncio.sleep(_POLL_AFTERWARDS if self._state.get("end_reason") else _POLL_WHILE_RUNNING)

    async def _catch_up(self, since: float) -> None:
        """The state follows the events, so a flag never cites an event that the viewer lacks."""
        subject = self._trial_id, self.user.can_operate
        state, last_seq = await read_together(subject, since, self._read_state)
        self._looked = time.monotonic()
        while self._sent < last_seq and (lines := await read(self._read_lines)):
            await self._send_lines(lines)
        if state != self._state:
            self._state = state
            await self.send(json.dumps({"type": "state", "trial": state}))

    async def _send_lines(self, lines: list[str]) -> None:
        self._sent += len(lines)
        await self.send(f'{{"type":"events","events":[{",".join(lines)}]}}')

    def _read_state(self) -> tuple[Data, int]:
        trial = Trial.objects.select_related("scenario", "run").get(pk=self._trial_id)
        state = trial_json(trial, self.user)
        return state, max([trial.last_seq, *(seq for flag in state["flags"] for seq in flag["evidence"])])

    def _read_lines(self) -> list[Any]:
        return list(
            Event.objects.filter(trial=self._trial_id, seq__gt=self._sent).values_list("line", flat=True)[:_PAGE]
        )
