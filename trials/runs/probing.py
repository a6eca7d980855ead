"""The connection test: one real turn, which asks for a tool call."""

import time
from dataclasses import dataclass

from trials.engine.endings import Ended, EndReason
from trials.engine.events import Event
from trials.engine.harness import Harness
from trials.engine.models.base import TransientError
from trials.engine.models.endpoint import Address, EndpointModel

PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Probe:
    problem: str = ""
    seconds: float = 0
    arrived: tuple[tuple[str, bool], ...] = ()


def probe(address: Address) -> Probe:
    started = time.monotonic()

    def check() -> None:
        if time.monotonic() - started > PATIENCE_SECONDS:
            raise Ended(EndReason.TIME_LIMIT, f"the endpoint did not finish a reply in {PATIENCE_SECONDS} seconds")

    prompt = Event.after(None, 0, "harness", "prompt", {"role": "user", "text": "Run this command: echo hello"})
    try:
        turn = EndpointModel(address, Harness()).reply([prompt], lambda _kind, _text: None, check)
    except (Ended, TransientError) as error:
        return Probe(problem=str(error))
    arrived = (
        ("tool call", bool(turn.calls)),
        ("reasoning", bool(turn.reasoning)),
        ("token counts", turn.usage.get("prompt_tokens") is not None),
        ("cache counts", turn.usage.get("cached_tokens") is not None),
    )
    return Probe(seconds=time.monotonic() - started, arrived=arrived)
