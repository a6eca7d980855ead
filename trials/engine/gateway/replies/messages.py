"""Writes a Messages reply."""

import json
import secrets
from collections import Counter
from collections.abc import Iterator

from trials.engine.endpoints.base import Turn
from trials.engine.endpoints.dialects.base import valid_count
from trials.engine.endpoints.dialects.finishes import Finish
from trials.engine.endpoints.dialects.message_blocks import DELTA_KEYS, USAGE_KEYS
from trials.engine.gateway.replies.base import Failure, ReplyWriter
from trials.record.events import Data

_EMPTY_BLOCKS: dict[str, Data] = {"text": {"text": ""}, "thinking": {"thinking": "", "signature": ""}}
_KEPT_REASONS = ("stop_sequence", "model_context_window_exceeded")


class MessagesReply(ReplyWriter):
    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._head = {"id": f"msg_{secrets.token_hex(12)}", "type": "message", "role": "assistant", "model": model}
        self._places: dict[object, int] = {}  # For each block that has been opened, its place by the endpoint's index.
        self._sent: Counter[tuple[int, str]] = Counter()  # The characters that have passed, by place and key.
        self._closed: set[int] = set()
        self._has_started = False
        self._first_usage: Data = {}
        # These wait for the next piece of text. Until some passes, a failed reply can be retried unnoticed.
        self._deferred: list[Data] = []

    def _passed(self, chunk: Data) -> list[Data]:
        kind, index = chunk.get("type"), chunk.get("index")
        if kind == "message_start":
            counts = chunk["message"].get("usage") or {}
            self._first_usage = {key: valid_count(counts.get(key)) or 0 for key in USAGE_KEYS}
        elif kind == "content_block_start":
            self._open(index, chunk["content_block"])
        elif kind == "content_block_stop":
            self._closed.add(self._places[index])
            self._deferred.append({"type": kind, "index": self._places[index]})
        elif kind == "content_block_delta" and (key := DELTA_KEYS.get(chunk["delta"]["type"])):
            place, piece = self._places[index], chunk["delta"][key]
            self._sent[place, key] += len(piece)
            self._deferred.append(_delta(place, key, piece))
            if piece and key != "signature":
                return self._release(self._first_usage)
        return []

    def _open(self, index: object, block: Data) -> None:
        kind = block["type"]
        if kind == "redacted_thinking":
            opening = {"type": kind, "data": block["data"]}
        elif kind in _EMPTY_BLOCKS and not (block.get(kind) or block.get("signature") or index in self._places):
            opening = {"type": kind, **_EMPTY_BLOCKS[kind]}
        else:
            self._is_holding = True
            return
        self._places[index] = place = len(self._places)
        self._deferred.append({"type": "content_block_start", "index": place, "content_block": opening})

    def _release(self, usage: Data) -> list[Data]:
        events, self._deferred = self._deferred, []
        if not self._has_started:
            self._has_started = True
            empty: Data = {"content": [], "stop_reason": None, "stop_sequence": None}
            counts = {"input_tokens": 0, "output_tokens": 0} | usage
            events.insert(0, {"type": "message_start", "message": self._head | empty | {"usage": counts}})
        return events

    def rest(self, turn: Turn) -> Iterator[Data]:
        yield from self._release(_usage(turn))
        for place, block in enumerate(turn.echo["blocks"]):
            kind = block["type"]
            if place >= len(self._places):
                opening = block | _EMPTY_BLOCKS.get(kind, {"input": {}} if kind == "tool_use" else {})
                yield {"type": "content_block_start", "index": place, "content_block": opening}
            if place in self._closed:
                continue
            for key in _EMPTY_BLOCKS.get(kind, ()):
                if unsent := block[key][self._sent[place, key] :]:
                    yield _delta(place, key, block[key] if key == "signature" else unsent)
            if kind == "tool_use":
                yield _delta(place, "partial_json", json.dumps(block["input"]))
            yield {"type": "content_block_stop", "index": place}
        yield {"type": "message_delta", "delta": _stop(turn), "usage": _usage(turn)}
        yield {"type": "message_stop"}

    def whole(self, turn: Turn) -> Data:
        return self._head | {"content": turn.echo["blocks"], **_stop(turn), "usage": _usage(turn)}

    def error(self, failure: Failure, message: str) -> Data:
        kind = "overloaded_error" if failure == Failure.TRY_AGAIN else "invalid_request_error"
        if failure == Failure.CONTEXT_FULL:  # Clients look for these words.
            message = f"prompt is too long ({message})"
        return {"type": "error", "error": {"type": kind, "message": message}}


def _delta(place: int, key: str, piece: str) -> Data:
    kind = next(kind for kind, own_key in DELTA_KEYS.items() if own_key == key)
    return {"type": "content_block_delta", "index": place, "delta": {"type": kind, key: piece}}


def _stop(turn: Turn) -> Data:
    reason = "max_tokens" if turn.finish == Finish.LENGTH else "tool_use" if turn.calls else "end_turn"
    reason = turn.finish_as_sent if turn.finish_as_sent in _KEPT_REASONS else reason
    return {"stop_reason": reason, "stop_sequence": turn.echo.get("stop_sequence")}


def _usage(turn: Turn) -> Data:
    """Programs decide from these counts when to compact their history."""
    keys = ("prompt_tokens", "cached_tokens", "cache_write_tokens", "completion_tokens")
    prompt, read, written, output = (turn.usage.get(key) or 0 for key in keys)
    return dict(zip(USAGE_KEYS, (max(prompt - read - written, 0), read, written, output), strict=True))
