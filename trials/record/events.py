"""Events, and the hash chain that binds them. docs/reference/formats.md gives the exact bytes."""

import functools
import hashlib
import json
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from time import time_ns
from typing import Any, Self, TypeVar

from trials.record.kinds import BY_KIND, Payload

FORMAT = 1
GENESIS = "0" * 64

Data = dict[str, Any]
P = TypeVar("P", bound=Payload)


_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)
FIELDS = ("seq", "time", "step", "source", "kind", "data", "hash")
_VALUES = operator.attrgetter(*FIELDS)


def canonical(value: object) -> str:
    """The JSON that is hashed and signed. It is ASCII, so NUL and lone surrogates survive any storage."""
    return _CANONICAL.encode(value)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(value: object) -> str:
    """A shortened hash for use as a key. It is too short for anything that is signed."""
    return sha256(canonical(value).encode())[:24]


@functools.lru_cache(maxsize=1)
def _second(timestamp: int) -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def now() -> str:
    seconds, microseconds = divmod(time_ns() // 1000, 1_000_000)
    return f"{_second(seconds)}.{microseconds:06}Z"


@dataclass(frozen=True, slots=True)
class Event:
    seq: int
    time: str
    step: int
    source: str
    kind: str
    data: Data
    hash: str
    # `data` as its kind's type, for `match` or `isinstance`. A kind from a later release is a bare `Payload`.
    payload: Payload = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "payload", BY_KIND.get(self.kind, Payload).of(self.data))

    @classmethod
    def after(cls, last: "Event | None", step: int, source: str, kind: str, data: Data, time: str = "") -> Self:
        seq, time = last.seq + 1 if last else 1, time or now()
        body = {"data": data, "kind": kind, "seq": seq, "source": source, "step": step, "time": time}
        return cls(seq, time, step, source, kind, data, link(last.hash if last else GENESIS, body))

    @classmethod
    def following(cls, last: "Event | None", step: int, payload: Payload) -> Self:
        """Like `after`, from a typed payload."""
        return cls.after(last, step, payload.source, payload.kind, vars(payload))

    def read(self, expected: type[P]) -> P:
        """The payload of an event whose kind is already known."""
        if not isinstance(payload := self.payload, expected):
            raise TypeError(f"event {self.seq} is a `{self.kind}` event, not {expected.__name__}")
        return payload

    @property
    def actor(self) -> str:
        """Whose process caused the event. An event that names no process counts as the agent's."""
        actor: str = self.data.get("actor", "agent")
        return actor

    def as_dict(self) -> Data:
        return dict(zip(FIELDS, _VALUES(self), strict=True))


def payloads(events: Iterable[Event], wanted: type[P]) -> list[P]:
    """The payloads of the events of one kind, in order."""
    return [payload for event in events if isinstance(payload := event.payload, wanted)]


def link(previous_hash: str, body: Data) -> str:
    return sha256(f"{previous_hash}\n{canonical(body)}".encode())


def blobs_in(value: object) -> set[str]:
    """The digests of the blobs that an event's data refers to: every value of a key `blob`."""
    if isinstance(value, dict):
        own = {value["blob"]} if isinstance(value.get("blob"), str) else set()
        return own | blobs_in(list(value.values()))
    return set().union(*map(blobs_in, value)) if isinstance(value, list) else set()
