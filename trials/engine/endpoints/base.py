"""What the agent loop needs from a model."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from trials.engine.harness import TOOL
from trials.record.events import Data, Event

MAX_DEPTH = 50

# Takes a kind (`reasoning`, `message` or `tool_call`) and the next piece of its text.
Show = Callable[[str, str], None]
# Raises `Ended` once the trial must end. A model calls it while it waits.
Check = Callable[[], None]


class TransientError(Exception):
    """The turn failed in a way that a retry may fix."""

    def __init__(self, cause: str, retry_after: float = 0, *, is_rate_limit: bool = False) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        self.is_rate_limit = is_rate_limit


def parse_arguments(arguments: str) -> Data | None:
    def finite(text: str) -> float:
        if not math.isfinite(number := float(text)):  # It could not be written as JSON again.
            raise ValueError(text)
        return number

    try:
        value = json.loads(arguments or "{}", parse_constant=finite, parse_float=finite)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) and not is_too_deep(value) else None


def is_too_deep(value: object) -> bool:
    """Whether parsed JSON is nested too deeply. Python can parse JSON that it then fails to serialise."""
    level = [value]
    for _ in range(MAX_DEPTH):
        nested = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        if not (level := [inner for item in nested for inner in item]):
            return False
    return True


@dataclass
class ToolCall:
    id: str = ""
    name: str = ""
    arguments: str = ""

    def command(self) -> tuple[str, str]:
        """The command, and an error message for the model, which is empty if the command can be run."""
        arguments = parse_arguments(self.arguments)
        command = (arguments or {}).get("command")
        text = command if isinstance(command, str) else ""
        if self.name != TOOL["name"]:
            return text, f"There is no tool named {self.name!r}. The only tool is bash."
        if arguments is None:
            return text, 'The arguments are not a valid JSON object. Send {"command": "..."}.'
        if not isinstance(command, str):
            return text, "The argument `command` is required, and must be a string."
        if "\0" in command:
            return text, "The command holds a NUL character, which a shell cannot take."
        return text, ""


@dataclass
class Turn:
    reasoning: str = ""
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    finish: str = ""  # One of `finishes.Finish`, or empty if the endpoint gave none.
    finish_as_sent: str = ""
    unread: list[str] = field(default_factory=list)  # The types of parts and items that the harness does not know.
    refused: bool = False
    usage: Data = field(default_factory=dict)
    echo: Data = field(default_factory=dict)  # What else the endpoint needs back in later requests.
    reply_id: str = ""
    created: str = ""


class Model(Protocol):
    def reply(self, history: Sequence[Event], show: Show, check: Check, admit: Check) -> Turn:
        """Get one complete turn. Raises TransientError, or `Ended` if a retry would not help.

        `admit` is called before each request, and returns once the endpoint's limits allow one.
        """
