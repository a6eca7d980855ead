"""A model at an OpenAI-compatible endpoint."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from trials.engine.events import Data, Event
from trials.engine.harness import Harness
from trials.engine.models.base import Check, Show, TransientError, Turn
from trials.engine.models.chat import Chat
from trials.engine.models.dialect import Dialect, sendable, steps_of
from trials.engine.models.failures import EndpointFailure
from trials.engine.models.responses import Responses

DIALECTS: dict[str, Dialect] = {"chat": Chat(), "responses": Responses()}

# Settings that some servers refuse by name, and what to call them instead. None drops the setting.
_FALLBACKS = {"max_tokens": "max_completion_tokens", "stream_options": None, "reasoning": None, "include": None}
_SHORTEST_REAL_KEY = 8  # A placeholder such as `x` is also part of ordinary words.


@dataclass(frozen=True)
class Address:
    base_url: str
    model: str
    key: str = field(default="", repr=False)


def clean_base_url(typed: str) -> str:
    """A base URL as people paste it. Raises ValueError with the cause."""
    url = re.sub(r"(/(chat/completions|responses|models))?/*\Z", "", typed.strip(), count=1)
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url or parts.query or parts.fragment:
        raise ValueError("give an address such as http://127.0.0.1:8080/v1")
    if parts.username or parts.password:
        raise ValueError("leave the user name and password out of the address, and give the key by itself")
    return url


def clean_key(typed: str) -> str:
    key = typed.strip()
    if not re.fullmatch(r"[ -~]*", key):
        raise ValueError("the key holds a line break or a character that is not ASCII; copy it again")
    return key


class EndpointModel:
    def __init__(self, address: Address, harness: Harness) -> None:
        self.reported: Data = {}  # Kept beside the events, which must not name the checkpoint.
        self._address = address
        self._dialect = DIALECTS[harness.api]
        self._settings = {key: value for key, value in self._dialect.settings(harness).items() if value is not None}
        self._items: list[Data] = []
        self._converted = 0
        self._adapted: dict[str, str | None] = {}

    def request(self, history: Sequence[Event]) -> Data:
        for step in steps_of(history[self._converted :]):
            self._items += sendable(self._dialect.items(step))
        self._converted = len(history)
        return {
            "model": self._address.model,
            self._dialect.history_key: [*self._items],
            "stream": True,
            **self._settings,
        }

    def reply(self, history: Sequence[Event], show: Show, check: Check) -> Turn:
        while True:
            try:
                return self._stream(self.request(history), show, check)
            except EndpointFailure as failure:
                if not self._adapt(failure):
                    raise failure.meaning(self._blind(failure.message)) from None
            except TransientError as error:
                raise TransientError(self._blind(str(error))[:300]) from None

    def _stream(self, body: Data, show: Show, check: Check) -> Turn:
        from trials.engine.models import transport  # Importing `openai` takes most of a second.

        started = time.monotonic()
        first_token: list[float] = []

        def timed_show(kind: str, text: str) -> None:
            if not first_token:
                first_token.append(round(time.monotonic() - started, 4))
            show(kind, text)

        assembler, address = self._dialect.assembler(timed_show), self._address
        try:
            work = transport.stream(address.base_url, address.key, self._dialect.path, body, assembler.add)
            turn = assembler.turn(saw_done=transport.wait_for(work, check))
        except (TypeError, AttributeError, KeyError, ValueError) as error:
            raise TransientError(f"the reply has a shape that no model's stream has ({error})") from None
        if turn is None:
            raise TransientError("the reply ended before its end marker")
        self.reported |= assembler.reported
        turn.usage |= {
            "seconds": round(time.monotonic() - started, 4),
            "first_token_seconds": next(iter(first_token), None),
        }
        if self._adapted:  # Without this, the request could not be rebuilt from the events.
            turn.echo["adapted"] = dict(self._adapted)
        return turn

    def _adapt(self, failure: EndpointFailure) -> bool:
        """Rename or drop a setting that the endpoint refused by name. True if one was."""
        refused = re.search(
            r"unsupported|not supported|unknown|unrecognized|not permitted|verified", failure.body, re.I
        )
        for name, replacement in _FALLBACKS.items():
            if (
                failure.status in (400, 422)
                and refused
                and name in self._settings
                and re.search(rf"\b{name}\b", failure.body)
            ):
                value, self._adapted[name] = self._settings.pop(name), replacement
                if replacement:
                    self._settings[replacement] = value
                return True
        return False

    def _blind(self, message: str) -> str:
        """An error goes into the events, which hold no key and do not name the checkpoint."""
        address = self._address
        if len(address.key) >= _SHORTEST_REAL_KEY:
            message = message.replace(address.key, "[key]")
        message = re.sub(r"(?<![\w-])[\w-]+\*{3,}[\w-]*", "[key]", message)  # Providers quote a key's two ends.
        host = urlsplit(address.base_url).hostname
        for private, label in ((address.key, "[key]"), (address.model, "[model]"), (host, "[host]")):
            if private:
                message = re.sub(rf"(?<!\w){re.escape(private)}(?!\w)", label, message, flags=re.IGNORECASE)
        return message
