"""The websocket of one trial. docs/interfaces.md describes its messages."""

import asyncio
import contextlib
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from urllib.parse import parse_qs

from channels.generic.websocket import AsyncWebsocketConsumer
from django.db import Error, connection

from trials.accounts.access import socket_user
from trials.engine.events import Data
from trials.runs import live
from trials.runs.models import Event, Trial
from trials.runs.reports import trial_json

T = TypeVar("T")

SIGNED_OUT = 4401

_PAGE = 1000
_MOST_WAITING = 2000
# Announcements can be lost, and those of another process never reach the in-memory layer.
_POLL_WHILE_RUNNING, _POLL_AFTERWARDS, _RECHECK_ACCESS = 0.4, 2.0, 3.0

# These threads keep their connections. Channels' own would connect to PostgreSQL for every look.
_readers = ThreadPoolExecutor(2, "viewer")


async def _read(query: Callable[[], T]) -> T:
    def attempt(*, may_repeat: bool = True) -> T:
        try:
            return query()
        except Error:
            connection.close()
            if not may_repeat:
                raise
        return attempt(may_repeat=False)  # The connection may only have been older than the server.

    return await asyncio.get_running_loop().run_in_executor(_readers, attempt)


class TrialConsumer(AsyncWebsocketConsumer):
    channel_layer_alias = None  # Channels would refuse the viewer while Redis is away. `live.listen` waits for it.
    _tasks: tuple[asyncio.Task[None], ...] = ()

    async def __call__(self, *arguments: Any) -> None:
        try:
            await super().__call__(*arguments)
        finally:  # However the socket ended.
            for task in self._tasks:
                task.cancel()

    async def connect(self) -> None:
        self._trial_id = self.scope["url_route"]["kwargs"].get("trial_id", "")
        after = parse_qs(self.scope["query_string"].decode("latin-1")).get("after", ["0"])[0]
        is_allowed = False
        with contextlib.suppress(Error):  # The viewer tries again.
            is_allowed = after.isascii() and after.isdecimal() and len(after) < 10 and await _read(self._is_allowed)
        if not is_allowed:
            await self.close()
            return
        self._sent = int(after)
        self._state: Data = {}
        self._turn = asyncio.Lock()
        self._news: asyncio.Queue[Data] = asyncio.Queue(_MOST_WAITING)
        await self.accept()
        self._tasks = tuple(
            map(asyncio.create_task, (live.listen(self._trial_id, self._hear), self._relay(), self._poll()))
        )

    def _hear(self, message: Data) -> None:
        with contextlib.suppress(asyncio.QueueFull):  # The poller makes up for it.
            self._news.put_nowait(message)

    async def _relay(self) -> None:
        while True:
            message = await self._news.get()
            await (self.send(message["text"]) if message["type"] == "delta" else self._stored(message))

    async def _stored(self, message: Data) -> None:
        async with self._turn:
            if message.get("first") == self._sent + 1:
                await self._send_lines(message["lines"])
                if not message["state_changed"]:
                    return
            with contextlib.suppress(Error):  # The poller tries again.
                await self._catch_up()

    async def _poll(self) -> None:
        checked = time.monotonic()
        while True:
            with contextlib.suppress(Error):
                if time.monotonic() - checked > _RECHECK_ACCESS:
                    if not await _read(self._is_allowed):
                        await self.close(SIGNED_OUT)
                        return
                    checked = time.monotonic()
                async with self._turn:
                    await self._catch_up()
            await asyncio.sleep(_POLL_AFTERWARDS if self._state.get("end_reason") else _POLL_WHILE_RUNNING)

    async def _catch_up(self) -> None:
        """The state follows the events, so a flag never cites an event that the viewer lacks."""
        state, last_seq = await _read(self._read_state)
        while self._sent < last_seq and (lines := await _read(self._read_lines)):
            await self._send_lines(lines)
        if state != self._state:
            self._state = state
            await self.send(json.dumps({"type": "state", "trial": state}))

    async def _send_lines(self, lines: list[str]) -> None:
        self._sent += len(lines)
        await self.send(f'{{"type":"events","events":[{",".join(lines)}]}}')

    def _is_allowed(self) -> bool:
        return socket_user(dict(self.scope)) is not None and Trial.find(self._trial_id) is not None

    def _read_state(self) -> tuple[Data, int]:
        trial = Trial.objects.select_related("scenario", "run").get(pk=self._trial_id)
        state = trial_json(trial)
        return state, max([trial.last_seq, *(seq for flag in state["flags"] for seq in flag["evidence"])])

    def _read_lines(self) -> list[Any]:
        return list(
            Event.objects.filter(trial=self._trial_id, seq__gt=self._sent).values_list("line", flat=True)[:_PAGE]
        )
