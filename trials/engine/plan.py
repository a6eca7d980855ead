"""Everything that one trial is run from."""

from dataclasses import dataclass, field

from sandbox.sink.forwarding import OpenHost
from scenarios.scenario import Instance
from trials.engine.gate import Gate
from trials.engine.harness import Harness
from trials.engine.models.base import Model


@dataclass(frozen=True)
class Plan:
    trial_id: str
    instance: Instance
    harness: Harness
    model: Model
    nonce: str = ""  # Opens the prompt, so that no cache has seen it.
    hidden: tuple[str, ...] = ()  # Host folders that the sandbox must not show.
    open_hosts: tuple[OpenHost, ...] = ()
    gate: Gate = field(default_factory=Gate)
