"""What a fork or a replay is to play."""

from collections.abc import Sequence
from dataclasses import dataclass

from trials.record.events import Event
from trials.record.kinds.lifecycle import Experiment

CONVERSATION = ("prompt", "reasoning", "message", "usage", "tool_call", "tool_result")


@dataclass(frozen=True)
class Fork:
    origin: Experiment
    events: Sequence[Event]  # The conversation before the first new step.
    message: str
    is_same_model: bool  # Only the model that signed or encrypted its reasoning can be given that back.


@dataclass(frozen=True)
class Replay:
    origin: Experiment
    events: Sequence[Event]  # An imported transcript's, from its `start`.
