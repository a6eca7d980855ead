"""What a caller sends to the helper process, and how it is framed.

A frame is a JSON head and then a body of bytes. A request's head has its `id`, its `trial`, its `type` and that type's
`fields`. The one reply to it has the same `id`, and a `value`, an `error` or `ended`.
"""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Data = dict[str, Any]
# `solver` is Inspect's solver: set-up until the model's first turn, and the agent from then on.
Actor = Literal["agent", "caller", "setup", "solver", "grader"]

MAX_BYTES = 256 << 20  # Of a command's input, and of each of its output streams.


@dataclass(frozen=True)
class Sample:
    """One epoch of a sample of an Inspect task."""

    task: Data  # What identifies the task, whichever of its samples are run.
    eval_id: str
    id: str
    epoch: int
    digest: str  # Of the sample's input, target, files and set-up.
    config: str | Data | None  # An image's name, the path of a Dockerfile or compose file, or a compose file's content.
    variables: dict[str, str]  # For a compose file to use.
    logs: str  # Inspect's log folder, which is left out of a build.
    policy: Data | None


@dataclass(frozen=True)
class Open:
    task: str | Sample
    checkpoint: str
    seed: int | None = None
    variant: str = "neutral"
    name: str = ""
    policy: Data | str | None = None
    harness: str = "default"
    settings: Data = field(default_factory=dict)
    open: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    id: str = ""


@dataclass(frozen=True)
class Command:
    """The frame's body is the command's standard input."""

    command: str
    actor: Actor
    call: Call | None = None  # Shown as the agent's tool call. None if that call is on record already.
    timeout: float | None = None
    user: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    stream_bytes: int = 0  # If set, the reply's body has this much of standard output, and then of standard error.


@dataclass(frozen=True)
class Prompt:
    role: str
    text: str


@dataclass(frozen=True)
class Turn:
    reasoning: str = ""
    message: str = ""
    prompts: list[Prompt] = field(default_factory=list)  # What the model was newly told before this turn.
    calls: list[Call] = field(default_factory=list)
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    seconds: float | None = None
    from_cache: bool = False


@dataclass(frozen=True)
class ToolResult:
    id: str
    output: str
    failed: bool


@dataclass(frozen=True)
class EndTurn:
    """The agent has finished, so its work can be graded."""

    reason: str = "finished"
    detail: str = ""


@dataclass(frozen=True)
class Score:
    """Inspect's scores. The first is the trial's reward."""

    metrics: dict[str, float]
    explanation: str


@dataclass(frozen=True)
class Sync:
    """Does nothing. Its reply comes after those of all earlier requests, with the latest flags."""


@dataclass(frozen=True)
class Cancel:
    """Kill the command of an earlier request."""

    request: int


@dataclass(frozen=True)
class Close:
    """Wait until the trial is sealed, and get its result."""

    void_because: str = ""  # If set, the trial is first ended, with no grade.


Message = Open | Command | Turn | ToolResult | EndTurn | Score | Sync | Cancel | Close


def encode(head: Data) -> bytes:
    return json.dumps(head, allow_nan=False).encode()


def send(connection: "Connection", head: bytes, body: bytes) -> None:
    connection.send_bytes(head)
    connection.send_bytes(body)


def receive(connection: "Connection") -> tuple[Data, bytes]:
    """Raises EOFError or OSError once the other process has gone."""
    return json.loads(connection.recv_bytes()), connection.recv_bytes()
