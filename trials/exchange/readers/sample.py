"""What every reader makes of its format: samples, each a conversation and how it ended."""

import json
from dataclasses import dataclass, field

from trials.engine.endings import EndReason
from trials.engine.events import Data, sha256


class Unreadable(Exception):
    """The message gives the cause."""


@dataclass(frozen=True)
class Prompt:
    role: str
    text: str


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str
    command: str | None  # None unless the tool is a shell.
    structured: bool = True


@dataclass
class Turn:
    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    usage: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    id: str
    output: str
    exit_code: int | None = None
    timed_out: bool = False


Entry = Prompt | Turn | Result


@dataclass
class Sample:
    identity: str  # The same however the file was encoded or laid out.
    entries: list[Entry]
    task: str = ""
    label: str = ""  # Which of the task's samples it is.
    model: str = ""
    ending: EndReason = EndReason.FINISHED
    solved: bool | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    policy: object = None
    folder: str = ""  # Where its commands start.
    fresh_shell: bool = False  # Whether each command is known to get a shell of its own.

    def unnamed(self, text: str) -> str:
        """A task's or sample's name, without the model's."""
        name = self.model.rpartition("/")[2]
        return text.replace(self.model, "…").replace(name, "…") if len(name) > 3 else text


def identity_of(*parsed: object) -> str:
    return sha256(json.dumps(parsed, sort_keys=True).encode())


def at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *keys: str) -> str:
    found = at(value, *keys)
    return str(found) if isinstance(found, str | int) else ""


def whole(value: object) -> int | None:
    return value if isinstance(value, int) and not isinstance(value, bool) and abs(value) < 1 << 40 else None


def objects(value: object, name: str) -> list[Data]:
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise Unreadable(f"`{name}` is not a list of objects")
    return value


def usage_of(prompt: object, completion: object, cached: object) -> dict[str, int]:
    counts = {"prompt_tokens": whole(prompt), "completion_tokens": whole(completion), "cached_tokens": whole(cached)}
    return {name: count for name, count in counts.items() if count is not None and count >= 0}


def text_of(content: object) -> str:
    """A message's content: text, or a list of parts. A part that is not text is named in brackets."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    kind = text_at(content, "type")
    if kind in ("reasoning", "thinking", "redacted_thinking", "tool_use", "tool_result"):
        return ""
    return text_at(content, "text") or text_at(content, "refusal") or _other(content, kind)


def _other(content: object, kind: str) -> str:
    if at(content, "text") == "":
        return ""
    return f"[{kind}]" if kind else json.dumps(content, ensure_ascii=False)
