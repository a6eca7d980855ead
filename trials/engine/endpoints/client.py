"""A model at an endpoint: builds each request, and reads the reply."""

import copy
import json
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from trials.engine.endpoints.address import Address, with_version
from trials.engine.endpoints.base import Check, Show, TransientError, Turn
from trials.engine.endpoints.broken_replies import BrokenReply, check_reply
from trials.engine.endpoints.dialects.base import Dialect, sendable, steps_of
from trials.engine.endpoints.dialects.chat import Chat
from trials.engine.endpoints.dialects.messages import Messages
from trials.engine.endpoints.dialects.responses import Responses
from trials.engine.endpoints.errors import EndpointFailure
from trials.engine.endpoints.fallbacks import Adapted, fallback_for, with_fallbacks
from trials.engine.endpoints.receipts import receipt_of
from trials.engine.harness import TOOL, Harness
from trials.record import kinds
from trials.record.events import Data, Event, digest

DIALECTS: dict[str, Dialect] = {"chat": Chat(), "responses": Responses(), "messages": Messages()}

_MAX_IDENTITIES = 10


def _json(value: Data) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode()


@dataclass
class _Learned:
    """What the endpoint's answers have shown so far. All the requests of a trial share it."""

    base_url: str
    adapted: Adapted = field(default_factory=dict)
    identities: list[Data] = field(default_factory=list)


@dataclass(frozen=True)
class Relayed:
    """An agent program's request, as it goes to the endpoint."""

    dialect: Dialect
    items: list[Data]
    settings: Data
    headers: Mapping[str, str]
    tool_names: Collection[str]  # A call to one of these that is left in the reply's text makes the reply broken.
    tap: Callable[[Data], None]  # Gets each chunk of the reply. It must not block.


class EndpointModel:
    def __init__(self, address: Address, harness: Harness, nonce: str = "", *, tools: bool = True) -> None:
        """With a `nonce`, requests also carry the endpoint's own option for forcing a cache miss, if it has one."""
        self._address = address
        self._harness = harness
        self._nonce = nonce
        self._dialect = DIALECTS[harness.api]
        self._settings = {key: value for key, value in self._dialect.settings(harness).items() if value is not None}
        if not tools:
            del self._settings["tools"]
        self._items: list[bytes] = []  # As JSON, so that a long history is not encoded again for each request.
        self._last_item: Data = {}
        self._digest = ""
        self._converted = 0
        self._learned = _Learned(address.base_url)
        self._relayed: Relayed | None = None

    @property
    def base_url(self) -> str:
        return self._learned.base_url

    @property
    def reported(self) -> Data:
        """How the endpoint identified the model. Stored outside the events, which must not name the checkpoint."""
        first, *later = self._learned.identities or [{}]
        return first | ({"later": later} if later else {})

    def offer(self, tool: Data) -> None:
        """Offer this tool in place of the default one."""
        self._settings["tools"] = self._dialect.tools(tool)

    def relaying(self, request: Relayed) -> "EndpointModel":
        """A model that sends just this request. Several may be in use at once."""
        model = copy.copy(self)
        model._relayed, model._dialect = request, request.dialect
        model._items = [_json(sendable(item)) for item in request.items]
        model._settings = request.dialect.relayed(sendable(request.settings), self._harness)
        model._digest = digest([model._settings.get(key) for key in ("system", "instructions")] + request.items)
        return model

    def request(self, history: Sequence[Event]) -> bytes:
        for step in steps_of(history[self._converted :]):
            self._add_step(step)
        self._converted, items = len(history), self._items
        settings: Data = {"model": self._address.model, "stream": True} | self._current_settings() | self._extras()
        if self._last_item and "cache_control" not in self._learned.adapted:
            items = [*items[:-1], _json(self._dialect.as_last(self._last_item))]
        elif self._last_item and "system" in settings:
            settings["system"] = settings["system"][0]["text"]
        return b'{"%s":[%s],%s' % (self._dialect.history_key.encode(), b",".join(items), _json(settings)[1:])

    def _add_step(self, step: Sequence[Event]) -> None:
        items, system = sendable(self._dialect.items(step)), {}
        if isinstance(prompt := step[0].payload, kinds.Prompt) and prompt.role == "system":
            system = sendable(self._dialect.system_settings(prompt.text))
        self._settings |= system
        self._items += map(_json, items)
        self._last_item = items[-1] if items else self._last_item
        self._digest = digest([self._digest, items or system])

    def _current_settings(self) -> Data:
        return with_fallbacks(self._settings, dict(self._learned.adapted))

    def _extras(self) -> Data:
        preset = self._address.preset
        switch = preset.cold(self._nonce, not self._learned.identities) if self._nonce else {}
        extras = {} if preset.clashes_with in self._settings else preset.extras
        return {name: value for name, value in (extras | switch).items() if name not in self._learned.adapted}

    def _tool_names(self) -> Collection[str]:
        if self._relayed:
            return self._relayed.tool_names
        return [TOOL["name"]] if "tools" in self._settings else []

    def reply(self, history: Sequence[Event], show: Show, check: Check, admit: Check = lambda: None) -> Turn:
        learned = self._learned
        while True:
            admit()
            body, base_url, adapted = self.request(history), learned.base_url, dict(learned.adapted)
            try:
                return self._stream(base_url, body, show, check)
            except EndpointFailure as failure:
                if learned.adapted == adapted:  # Otherwise another request in flight has just met a refusal too.
                    self._adapt(failure)
                if (learned.base_url, learned.adapted) == (base_url, adapted):
                    learned.base_url = base_url if learned.identities else self._address.base_url
                    raise failure.meaning(self._address.redact, self._harness.api) from None
            except BrokenReply as error:
                raise BrokenReply(self._address.redact(str(error)), error.turn, error.lost_call) from None
            except TransientError as error:
                raise TransientError(self._address.redact(str(error))[:300]) from None

    def _stream(self, base_url: str, body: bytes, show: Show, check: Check) -> Turn:
        from trials.engine.endpoints import transport  # Importing `openai` takes most of a second.

        first_token: list[float] = []

        def timed_show(kind: str, text: str) -> None:
            if not first_token:
                first_token.append(time.monotonic())
            show(kind, text)

        def take(chunk: Data) -> None:
            assembler.add(chunk)
            if self._relayed:
                self._relayed.tap(chunk)

        assembler, key, learned = self._dialect.assembler(timed_show), self._address.key, self._learned
        headers = {**self._dialect.headers(key), **(self._relayed.headers if self._relayed else {})}
        try:
            work = transport.stream(base_url, key, self._dialect.path, headers, body, take)
            streamed = transport.wait_for(work, check)
            turn = assembler.turn(saw_done=streamed.is_whole)
        except (TypeError, AttributeError, KeyError, ValueError) as error:
            raise TransientError(f"the reply has a shape that no model's stream has ({error})") from None
        if turn is None:
            raise TransientError("the reply ended before its end marker")
        if turn.usage.get("cached_tokens") == 0 and not self._address.preset.counts_cache_hits:
            turn.usage["cached_tokens"] = None
        check_reply(turn, self._tool_names())
        turn.usage |= {
            "seconds": round(streamed.ended - streamed.started, 4),
            "first_token_seconds": round(first_token[0] - streamed.started, 4) if first_token else None,
            "receipt": receipt_of(turn, self._digest, streamed.headers),
        }
        # Record adapted settings and extras, so that the request can be rebuilt from the events.
        turn.echo |= {
            name: dict(value) for name, value in (("adapted", learned.adapted), ("extras", self._extras())) if value
        }
        identity = {name: str(value)[:200] for name, value in assembler.reported.items()}
        if identity not in learned.identities and len(learned.identities) < _MAX_IDENTITIES:
            learned.identities.append(identity)
        return turn

    def _adapt(self, failure: EndpointFailure) -> None:
        """Add a missing /v1, or replace or drop a setting that the endpoint rejected."""
        learned = self._learned
        if failure.is_wrong_path and not learned.identities:
            learned.base_url = with_version(learned.base_url) or learned.base_url
        elif failure.status in (400, 422):
            extra = next((name for name in self._extras() if name in failure.body), None)
            sent = self._current_settings()
            learned.adapted |= {extra: None} if extra else fallback_for(failure.body, sent, self._harness)
