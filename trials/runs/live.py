"""Tells viewers that something happened. It may lose messages: the database is the record."""

import asyncio
import json
from collections.abc import Sequence

from channels.layers import get_channel_layer

from trials.engine.events import Data
from trials.runs.models import Event

_LARGEST_MESSAGE = 256 << 10

_loop: asyncio.AbstractEventLoop | None = None


def serve_from(loop: asyncio.AbstractEventLoop) -> None:
    """The in-memory layer wakes its readers only from their own loop, which is the server's."""
    global _loop
    _loop = loop


def group_of(trial_id: str) -> str:
    return f"trial.{trial_id}"


def announce(trial_id: str, events: Sequence[Event], *, state_changed: bool) -> None:
    """Call it after the commit. A small batch travels with the news, which spares each viewer a query."""
    lines = [event.line for event in events]
    carried = {"first": events[0].seq, "lines": lines} if 0 < sum(map(len, lines)) <= _LARGEST_MESSAGE else {}
    _publish(trial_id, {"type": "stored", "state_changed": state_changed, **carried})


def show(trial_id: str, step: int, kind: str, text: str) -> None:
    _publish(
        trial_id, {"type": "delta", "text": json.dumps({"type": "delta", "step": step, "kind": kind, "text": text})}
    )


def _publish(trial_id: str, message: Data) -> None:
    if _loop is not None and _loop.is_running():  # Without a server in this process, viewers poll.
        asyncio.run_coroutine_threadsafe(get_channel_layer().group_send(group_of(trial_id), message), _loop)
