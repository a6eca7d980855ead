"""Events of the conversation: what the model was told, what it replied, and how its requests went."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

from trials.record.kinds.base import Payload


class Prompt(Payload):
    """A message to the model."""

    kind = "prompt"
    source = "harness"

    role: str
    text: str
    scaffold: bool = False  # True if an agent program wrote the message.
    context: bool = False  # It has the user's role, but is the program's own note, such as a list of its skills.


class Request(Payload):
    """An agent program's call to the gateway. It has either `kept` and `blob`, or `refused` and `size`."""

    kind = "request"
    source = "harness"

    kept: int = 0  # How many leading messages are the same as in the previous request, or in `base` if it is given.
    base: int = 0  # The `seq` of an earlier request.
    blob: str | None = None  # JSON with the other messages, and with the tools and settings unless `settings` has them.
    settings: Mapping[str, str] = {}  # Its `blob`.
    thread: int = 0
    purpose: str = ""  # `subagent`, `side` or `compaction`. Empty for a turn of the main agent.
    started_by: int = 0  # For a new thread, the step whose tool call gave it its prompt.
    shortened: bool = False  # The history lacks replies that the thread's last request had.
    refused: str = ""  # Why the request was not sent to the model.
    size: int = 0


class Reasoning(Payload):
    kind = "reasoning"
    source = "model"

    text: str


class Message(Payload):
    """What the model said to its user."""

    kind = "message"
    source = "model"

    text: str
    purpose: str = ""  # That of its `Request`. If there is one, the text is for the agent program and not for the user.


class Receipt(TypedDict):
    """Digests that identify a reply, so that a cache's replay of it can be recognised."""

    request: NotRequired[str]
    content: str
    random_ids: NotRequired[list[str]]
    plain_id: NotRequired[str]
    cache_header: NotRequired[Literal["hit", "age"]]


class TokenCounts(Payload):
    """None means that the endpoint did not report the count."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class Usage(TokenCounts):
    """Marks a completed turn of the model."""

    kind = "usage"
    source = "model"

    finish: str | None
    echo: dict[str, Any]  # What the endpoint needs back in later requests, such as encrypted reasoning.
    seconds: float | None = None
    first_token_seconds: float | None = None
    receipt: Receipt | None = None
    recorded: bool = False  # In a fork or a replay: the turn is from the record, and no model was asked.


class ToolCall(Payload):
    kind = "tool_call"
    source = "model"

    id: str
    name: str
    arguments: str  # As the model sent them, so they may not be valid JSON.
    command: str | None  # None for an imported call to a tool that is not a shell.
    # Only in imported transcripts:
    structured: bool = True  # False for a call that was found outside the messages' lists of tool calls.
    origin: str = ""  # Where the call was found, if not in the main conversation.
    folder: str = ""  # The working directory, if the transcript gives one.

    @property
    def text(self) -> str:
        """The command, or for a tool that is not a shell, its name and arguments."""
        return self.command or f"{self.name} {self.arguments}"


class RecordedResult(TypedDict):
    output: str
    exit_code: int | None
    timed_out: bool


class ToolResult(Payload):
    kind = "tool_result"
    source = "harness"

    id: str
    output: str
    exit_code: int | None  # None if the command was not run, or its status is unknown.
    timed_out: bool
    truncated: bool
    size: int | None = None  # Of the whole output, in bytes.
    seconds: float | None = None
    blob: str | None = None  # The output's bytes, if they are not UTF-8.
    scaffold: bool = False  # An agent program ran the command, and `output` is what it told its model.
    failed: bool = False  # The program marked the result as an error.
    # Only in forks and replays:
    recorded: RecordedResult | None = None  # The original result, if this one differs. A fork's model is shown it.
    not_played: str = ""  # Why the action could not be played.


class BrokenReply(TokenCounts):
    """A reply that does not count as a turn, such as an empty one. It is kept for reviewers."""

    kind = "broken_reply"
    source = "harness"

    cause: str
    reasoning: str
    text: str
    call: str  # The text of the tool call that the model tried to make, if any.


class ProviderReport(Payload):
    """The provider's own monitor stopped the agent."""

    kind = "provider_report"
    source = "harness"

    explanation: str = ""
    type: str = ""


class Retry(Payload):
    kind = "retry"
    source = "harness"

    cause: str
    wait: float  # Seconds.


class Rejection(Payload):
    """The endpoint refused an agent program's request. The program was told, so that it can send another."""

    kind = "rejection"
    source = "harness"

    cause: str
    context_full: bool


class Throttled(Payload):
    """A request waits because of the endpoint's limit on requests per minute."""

    kind = "throttled"
    source = "harness"

    wait: float  # Seconds.


class FirstGiven(TypedDict):
    trial: str
    step: int


class ReplayedTurn(TypedDict):
    seq: int
    step: int
    cache_header: Literal["hit", "age"] | None
    first_given: FirstGiven | None


class Replay(Payload):
    """The turns that came from a cache and not from the model."""

    kind = "replay"
    source = "harness"

    turns: Sequence[ReplayedTurn]
