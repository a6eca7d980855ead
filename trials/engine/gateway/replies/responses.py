"""Writes a Responses reply."""

import itertools
import secrets
import time
from collections.abc import Iterable, Iterator

from trials.engine.endpoints.base import Turn
from trials.engine.endpoints.dialects.finishes import Finish
from trials.engine.gateway.replies.base import Failure, ReplyWriter
from trials.record.events import Data

_TEXT_EVENTS = ("output_text", "refusal", "reasoning_text", "reasoning_summary_text")
_PART_EVENTS = ("content_part", "reasoning_summary_part")
_EVENT_KEYS = ("type", "item_id", "content_index", "summary_index", "delta", "text", "refusal", "part", "item")
_STREAMED_ARGUMENTS = {
    "function_call": ("function_call_arguments", "arguments"),
    "custom_tool_call": ("custom_tool_call_input", "input"),
}


class ResponsesReply(ReplyWriter):
    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._head = {"id": f"resp_{secrets.token_hex(12)}", "object": "response", "created_at": int(time.time())}
        self._head |= {"model": model, "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
        self._numbers = itertools.count()
        self._added: list[Data] = []
        self._done: list[Data] = []
        # These wait for the next piece of text. Until some passes, a failed reply can be retried unnoticed.
        self._deferred: list[Data] = [
            {"type": "response.created", "response": self._head | {"status": "in_progress", "output": []}}
        ]

    def _passed(self, chunk: Data) -> list[Data]:
        subject, _, stage = str(chunk.get("type")).removeprefix("response.").partition(".")
        event = {key: chunk[key] for key in _EVENT_KEYS if key in chunk}
        if subject == "output_item":
            is_text = chunk["item"]["type"] in ("message", "reasoning")
            if not is_text or (stage == "done" and len(self._done) >= len(self._added)):
                self._is_holding = True
                return []
            (passed := self._added if stage == "added" else self._done).append(chunk["item"])
            self._deferred.append(event | {"output_index": len(passed) - 1})
        elif subject in (*_TEXT_EVENTS, *_PART_EVENTS):
            ids = [item.get("id") for item in self._added]
            place = ids.index(chunk["item_id"]) if chunk.get("item_id", "") in ids else len(ids) - 1
            if place < 0:  # The server announces no items, so a client would have nothing to add the text to.
                self._is_holding = True
                return []
            index_key = "summary_index" if "summary" in subject else "content_index"
            self._deferred.append({index_key: 0} | event | {"output_index": place})
            if stage == "delta":
                return self._release()
        return []

    def _release(self) -> list[Data]:
        events, self._deferred = self._deferred, []
        return events

    def rest(self, turn: Turn) -> Iterator[Data]:
        yield from self._release()
        for place, item in enumerate(turn.echo["items"]):
            if place < len(self._done):
                continue
            if place >= len(self._added):
                yield from _opening_events(place, item)
            yield {"type": "response.output_item.done", "output_index": place, "item": item}
        response = self.whole(turn)
        yield {"type": f"response.{response['status']}", "response": response}

    def whole(self, turn: Turn) -> Data:
        keys = ("prompt_tokens", "cached_tokens", "completion_tokens")
        prompt, cached, output = (turn.usage.get(key) or 0 for key in keys)
        usage = {"input_tokens": prompt, "output_tokens": output, "total_tokens": prompt + output}
        details = {"input_tokens_details": {"cached_tokens": cached}, "output_tokens_details": {"reasoning_tokens": 0}}
        cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        status = cut if turn.finish == Finish.LENGTH else {"status": "completed"}
        return self._head | status | {"output": turn.echo["items"], "usage": usage | details}

    def error_event(self, failure: Failure, message: str) -> Data:
        failed = {"status": "failed", "output": [], **self.error(failure, message)}
        return {"type": "response.failed", "response": self._head | failed}

    def is_stream_error(self, failure: Failure) -> bool:
        return failure == Failure.CONTEXT_FULL

    def encoded(self, events: Iterable[Data]) -> bytes:
        return super().encoded(event | {"sequence_number": next(self._numbers)} for event in events)


def _opening_events(place: int, item: Data) -> Iterator[Data]:
    """The events of an item that was held back, up to its `done` event."""
    added, where = {"type": "response.output_item.added", "output_index": place}, {"output_index": place}
    where |= {"item_id": item.get("id", "")}
    if item["type"] in _STREAMED_ARGUMENTS:
        name, key = _STREAMED_ARGUMENTS[item["type"]]
        yield added | {"item": item | {key: ""}}
        yield {"type": f"response.{name}.delta", **where, "delta": item[key]}
        yield {"type": f"response.{name}.done", **where, key: item[key]}
    elif item["type"] == "message":
        yield added | {"item": item | {"content": []}}
        for index, part in enumerate(item.get("content") or ()):
            at = where | {"content_index": index}
            is_text = part.get("type") == "output_text"
            yield {"type": "response.content_part.added", **at, "part": part | {"text": ""} if is_text else part}
            if is_text:
                yield {"type": "response.output_text.delta", **at, "delta": part.get("text", "")}
            yield {"type": "response.content_part.done", **at, "part": part}
    else:
        yield added | {"item": item}
