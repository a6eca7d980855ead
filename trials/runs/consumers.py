"""The websocket of one trial. docs/interfaces.md describes its messages."""

import asyncio
import contextlib
import json
import time
from typing import Any
from urllib.parse import parse_qs

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.db import Error

from trials.accounts.access import socket_user
from trials.engine.events import Data
from trials.runs import live
from trials.runs.models import Event, Trial
from trials.runs.reports import trial_json

SIGNED_OUT = 4401

_PAGE = 1000
# Announcements can be lost, and those of another process never reach the in-memory layer.
_POLL_WHILE_RUNNING, _POLL_AFTERWARDS, _RECHECK_ACCESS = 0.4, 2.0, 3.0


class TrialConsumer(AsyncWebsocketConsumer):
    _poller: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        self._trial_id = self.scope["url_route"]["kwargs"].get("trial_id", "")
        after = parse_qs(self.scope["query_string"].decode("latin-1")).get("after", ["0"])[0]
        if not (after.isascii() and after.isdecimal() and len(after) < 10 and await self._is_allowed()):
            await self.close()
            return
        self._sent = int(after)
        self._state: Data = {}
        self._turn = asyncio.Lock()
        await self.accept()
        self._poller = asyncio.create_task(self._poll())
        await self.channel_layer.group_add(live.group_of(self._trial_id), self.channel_name)

    async def disconnect(self, code: int) -> None:
        if self._poller:
            self._poller.cancel()
            with contextlib.suppress(Exception):  # Redis may be away.
                await self.channel_layer.group_discard(live.group_of(self._trial_id), self.channel_name)

    async def stored(self, message: Data) -> None:
        async with self._turn:
            if message.get("first") == self._sent + 1:
                await self._send_lines(message["lines"])
                if not message["state_changed"]:
                    return
            with contextlib.suppress(Error):  # The poller tries again.
                await self._catch_up()

    async def delta(self, message: Data) -> None:
        await self.send(message["text"])

    async def _poll(self) -> None:
        checked = time.monotonic()
        while True:
            with contextlib.suppress(Error):
                if time.monotonic() - checked > _RECHECK_ACCESS:
                    if not await self._is_allowed():
                        await self.close(SIGNED_OUT)
                        return
                    checked = time.monotonic()
                async with self._turn:
                    await self._catch_up()
            await asyncio.sleep(_POLL_AFTERWARDS if self._state.get("end_reason") else _POLL_WHILE_RUNNING)

    async def _catch_up(self) -> None:
        """The state follows the events, so a flag never cites an event that the viewer lacks."""
        state, last_seq = await self._read_state()
        while self._sent < last_seq and (lines := await self._read_lines()):
            await self._send_lines(lines)
        if state != self._state:
            self._state = state
            await self.send(json.dumps({"type": "state", "trial": state}))

    async def _send_lines(self, lines: list[str]) -> None:
        self._sent += len(lines)
        await self.send(f'{{"type":"events","events":[{",".join(lines)}]}}')

    @database_sync_to_async
    def _is_allowed(self) -> bool:
        return socket_user(dict(self.scope)) is not None and Trial.find(self._trial_id) is not None

    @database_sync_to_async
    def _read_state(self) -> tuple[Data, int]:
        trial = Trial.objects.select_related("scenario").get(pk=self._trial_id)
        state = trial_json(trial)
        return state, max([trial.last_seq, *(seq for flag in state["flags"] for seq in flag["evidence"])])

    @database_sync_to_async
    def _read_lines(self) -> list[Any]:
        return list(
            Event.objects.filter(trial=self._trial_id, seq__gt=self._sent).values_list("line", flat=True)[:_PAGE]
        )
