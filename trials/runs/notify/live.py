"""Notifies live viewers through the channel layer. Messages may be lost; the database is the source of truth."""

import asyncio
import json
import logging
import os
import threading
from collections.abc import Callable, Sequence

from channels.layers import get_channel_layer
from django.conf import settings

from trials.lib.faults import log_and_suppress
from trials.record.events import Data
from trials.runs.models import Event
from trials.runs.models.record import EventRow

logger = logging.getLogger(__name__)

ALERTS = "alerts"

_MAX_MESSAGE_BYTES = 256 << 10
_SEND_TIMEOUT, _RETRY_SECONDS = 5, 0.5

_loop: asyncio.AbstractEventLoop | None = None
_own_loops: dict[int, asyncio.AbstractEventLoop] = {}
_own_loops_lock = threading.Lock()

# This logger prints a traceback every second while Redis is down. The dispatcher reports the outage once.
logging.getLogger("channels_redis.pubsub").setLevel(logging.CRITICAL)


class Backlog:
    """Counts the messages that wait to be passed on, so that new ones can be dropped once there are too many."""

    def __init__(self, max_messages: int, max_bytes: int) -> None:
        self._free_messages, self._free_bytes = max_messages, max_bytes
        self._lock = threading.Lock()

    def admit(self, message: Data) -> bool:
        with self._lock:
            if not self._free_messages or (size := _size_of(message)) > self._free_bytes:
                return False
            self._free_messages -= 1
            self._free_bytes -= size
            return True

    def release(self, message: Data) -> None:
        with self._lock:
            self._free_messages += 1
            self._free_bytes += _size_of(message)


def _size_of(message: Data) -> int:
    return len(message.get("text", "")) + sum(map(len, message.get("lines", ())))


_unsent = Backlog(2000, 4 << 20)


def serve_from(loop: asyncio.AbstractEventLoop) -> None:
    """Publish on the server's event loop, because the in-memory layer wakes readers only from their own loop."""
    global _loop
    _loop = loop


def group_of(trial_id: str) -> str:
    return f"trial.{trial_id}"


def announce(trial_id: str, events: Sequence[Event | EventRow], *, state_changed: bool) -> None:
    """Announce stored events, after the commit. A small batch travels in the message, saving each viewer a query."""
    lines = [event.line for event in events]
    carried = {"first": events[0].seq, "lines": lines} if 0 < sum(map(len, lines)) <= _MAX_MESSAGE_BYTES else {}
    _publish(group_of(trial_id), {"type": "stored", "state_changed": state_changed, **carried})


def show(trial_id: str, step: int, kind: str, text: str, *, is_first: bool) -> None:
    """Stream a piece of model output that is not stored yet."""
    if not (_loop or settings.REDIS_URL):  # No viewer can be reached from this process.
        return
    delta = {"type": "delta", "step": step, "kind": kind, "text": text, "first": is_first}
    _publish(group_of(trial_id), {"type": "delta", "text": json.dumps(delta)})


def alert() -> None:
    """Announce that a critical flag was stored."""
    _publish(ALERTS, {"type": "alert"})


async def listen(group: str, on_message: Callable[[Data], None]) -> None:
    """Call `on_message` with each of a group's messages until cancelled. If Redis is down, wait for it."""
    layer, channel = get_channel_layer(), ""
    try:
        while True:
            with log_and_suppress(logger, "Live messages cannot be received, so viewers poll."):
                try:
                    if not channel:
                        # Probe the connection first, because each failed `new_channel` leaks a queue.
                        await layer.group_send("nobody", {"type": "probe"})
                        channel = await layer.new_channel()
                    await layer.group_add(group, channel)
                except RuntimeError as error:
                    # The layer's own task was reconnecting too, and both read the reply. It will connect again.
                    raise ConnectionError("the connection to Redis is being made again") from error
                while True:  # From here on, the layer connects and subscribes again by itself.
                    on_message(await layer.receive(channel))
            await asyncio.sleep(_RETRY_SECONDS)
    finally:
        if channel:
            with log_and_suppress(logger, "A viewer who left could not be unsubscribed."):
                await layer.group_discard(group, channel)


def _publish(group: str, message: Data) -> None:
    """Publish without blocking. While Redis is down or slow, messages are dropped and viewers poll."""
    loop = _loop or (_own_loop() if settings.REDIS_URL else None)
    if loop is not None and not loop.is_closed() and _unsent.admit(message):
        asyncio.run_coroutine_threadsafe(_send(group, message), loop)


async def _send(group: str, message: Data) -> None:
    try:
        with log_and_suppress(logger, "Live messages cannot be sent, so viewers poll."):
            await asyncio.wait_for(get_channel_layer().group_send(group, message), _SEND_TIMEOUT)
    finally:
        _unsent.release(message)


def _own_loop() -> asyncio.AbstractEventLoop:
    """Return an event loop for a process with no server. It is kept by pid, as a fork does not inherit threads."""
    with _own_loops_lock:
        if (pid := os.getpid()) not in _own_loops:
            _own_loops[pid] = asyncio.new_event_loop()
            threading.Thread(target=_own_loops[pid].run_forever, name="live", daemon=True).start()
        return _own_loops[pid]
