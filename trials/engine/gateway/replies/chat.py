"""Writes a Chat Completions reply."""

import secrets
import time
from collections import Counter
from collections.abc import Iterator

from trials.engine.endpoints.base import Turn
from trials.engine.endpoints.dialects.chat import REASONING_FIELDS, assistant_message
from trials.engine.gateway.replies.base import ReplyWriter
from trials.record.events import Data


class ChatReply(ReplyWriter):
    ending = b"data: [DONE]\n\n"

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._sent: Counter[str] = Counter()  # The characters of each field that have passed.

    def _passed(self, chunk: Data) -> list[Data]:
        delta = (chunk.get("choices") or [{}])[0].get("delta") or {}
        texts = {key: delta[key] for key in ("content", *REASONING_FIELDS) if delta.get(key)}
        # The final message has these in another form than the stream.
        is_unusual = delta.get("extra_content") or delta.get("refusal") or isinstance(texts.get("content"), list)
        if delta.get("tool_calls") or delta.get("function_call") or is_unusual:
            self._is_holding = True
        if self._is_holding or not texts:
            return []
        event = self._chunk(texts)
        self._sent.update({key: len(text) for key, text in texts.items()})
        return [event]

    def rest(self, turn: Turn) -> Iterator[Data]:
        message = self._message(turn)
        del message["role"]
        for key in self._sent.keys() & message.keys():
            message[key] = message[key][self._sent[key] :]
        for index, call in enumerate(message.get("tool_calls", ())):
            call["index"] = index
        yield self._chunk(message)
        yield self._chunk({}, _finish(turn)) | {"usage": _usage(turn)}

    def whole(self, turn: Turn) -> Data:
        choice = {"index": 0, "message": self._message(turn), "finish_reason": _finish(turn)}
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": _usage(turn)}

    def _chunk(self, delta: Data, finish: str | None = None) -> Data:
        role = {} if self._sent or finish else {"role": "assistant"}
        choice = {"index": 0, "delta": role | delta, "finish_reason": finish}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice]}

    @staticmethod
    def _message(turn: Turn) -> Data:
        # Agent programs expect `content` to be a string, not Mistral's thinking parts.
        return assistant_message(turn.reasoning, turn.text, turn.calls, turn.echo | {"thinking_part": False})


def _finish(turn: Turn) -> str:
    return turn.finish or ("tool_calls" if turn.calls else "stop")


def _usage(turn: Turn) -> Data:
    prompt, completion = (turn.usage.get(key) or 0 for key in ("prompt_tokens", "completion_tokens"))
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
