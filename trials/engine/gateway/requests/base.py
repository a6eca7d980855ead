"""What the three APIs' requests have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from trials.engine.endpoints.base import is_too_deep
from trials.engine.endpoints.dialects.base import Dialect
from trials.record.events import Data, canonical

PROVIDERS_TOOL = (
    "Only tools that the program runs itself are allowed, such as the type `{allowed}`. `{given}` is not one."
)
FETCHED_CONTENT = "Content must be text, or an image or a file within the request: the provider would fetch any other."


class Refused(Exception):
    """The gateway rejects the request. The message is sent to the agent program."""


@dataclass(frozen=True)
class Entry:
    """One thing that a request says, without its form, which changes when a program moves a cache marker."""

    role: str  # `system`, `developer`, `user`, `assistant` or `tool`.
    text: str = ""
    call_id: str = ""  # For an assistant's tool call, and for its result.
    is_error: bool = False


class ProgramRequest(ABC):
    """A checked request. Only listed settings are kept: others could choose another model, store the conversation, or
    make the provider call a third party.
    """

    dialect: ClassVar[Dialect]
    passed_headers: ClassVar[tuple[str, ...]] = ()

    items: list[Data]  # The history.
    settings: Data

    def __init__(self, content: bytes) -> None:
        try:
            body = json.loads(content)
            canonical(body)
        except (ValueError, RecursionError):
            raise Refused("The body is not JSON.") from None
        if not isinstance(body, dict) or is_too_deep(body) or not body.get(self.dialect.history_key):
            raise Refused(f"The body must be an object with `{self.dialect.history_key}`.")
        self.is_streamed = bool(body.get("stream"))
        self._read(body)

    @abstractmethod
    def _read(self, body: Data) -> None:
        """Set `items` and `settings`. Raises Refused."""

    @abstractmethod
    def entries(self) -> Iterator[Entry]: ...

    @abstractmethod
    def tool_names(self) -> list[str]:
        """The tools that the model may call in its reply."""

    @abstractmethod
    def add_nonce(self, nonce: str) -> None:
        """Put a line at the very start of the prompt, so that no earlier trial's cache entry matches."""

    @abstractmethod
    def may_insert_at(self, place: int) -> bool:
        """Whether the API allows a user's message before `items[place]`, or at the end."""

    def user_item(self, text: str) -> Data:
        return {"role": "user", "content": text}


def only(data: Data, keys: Iterable[str]) -> Data:
    return {key: data[key] for key in keys if data.get(key) is not None}


def objects(data: Data, key: str) -> list[Data]:
    items = data.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise Refused(f"`{key}` must be a list of objects.")
    return items


def require(data: Data, kind: type, *keys: str) -> None:
    """Refuse a request in which one of these keys has a value of another type."""
    for key in keys:
        if data.get(key) is not None and not isinstance(data[key], kind):
            wanted = {dict: "an object", int: "a whole number"}.get(kind, "a string")
            raise Refused(f"`{key}` must be {wanted}.")


def require_role(message: Data, roles: Collection[str]) -> None:
    if message.get("role") not in tuple(roles):
        raise Refused(f"A message's role must be one of {', '.join(roles)}.")


def texts_of(content: str | list[Data] | None) -> list[str]:
    """The text of each part of a message. Any other part is named by its type."""
    if isinstance(content, str):
        return [content]
    return [str(part["text"]) if "text" in part else _placeholder(part["type"]) for part in content or ()]


def _placeholder(kind: str) -> str:
    return "[an image]" if "image" in kind else f"[{kind.replace('_', ' ')}]"


def prefixed(nonce: str, content: str | list[Data], part_type: str = "text") -> str | list[Data]:
    return f"{nonce}\n{content}" if isinstance(content, str) else [{"type": part_type, "text": nonce}, *content]
