"""Assembles a turn from the content blocks of a Messages stream."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

from trials.engine.endpoints.base import Show, ToolCall, Turn, parse_arguments
from trials.engine.endpoints.dialects import thinking
from trials.engine.endpoints.dialects.base import ensure_unique_ids, join_surrogates, valid_count
from trials.engine.endpoints.dialects.finishes import Finish, finish_of
from trials.record.events import Data

# For each type of delta, the key that holds its piece of text.
DELTA_KEYS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
USAGE_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")


@dataclass
class _Block:
    opening: Data
    pieces: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def text(self, key: str) -> str:
        return join_surrogates("".join([self.opening.get(key) or "", *self.pieces[key]]))


class MessagesAssembler:
    def __init__(self, show: Show) -> None:
        self.reported: Data = {}
        self._show = show
        self._splitter = thinking.LiveSplitter(show)
        self._blocks: list[_Block] = []
        self._by_index: dict[object, _Block] = {}
        self._message: Data = {}  # The reply's own fields, such as `id` and `stop_reason`.
        self._usage: Data = {}

    def add(self, chunk: Data) -> None:
        match chunk.get("type"):
            case "message_start":
                self._add_message(chunk["message"])
            case "message":  # The server did not stream.
                self._add_message(chunk)
            case "message_delta":
                self._add_message({**chunk["delta"], "usage": chunk.get("usage")})
            case "content_block_start":
                self._blocks.append(block := _Block(dict(chunk["content_block"])))
                self._by_index[chunk.get("index")] = block
            case "content_block_delta" if key := DELTA_KEYS.get(chunk["delta"].get("type")):
                self._add_piece(self._by_index[chunk.get("index")], key, chunk["delta"].get(key) or "")

    def _add_message(self, fields: Data) -> None:
        self._message |= {key: value for key, value in fields.items() if value}
        self._blocks += [_Block(dict(block)) for block in fields.get("content") or ()]
        counts = {key: valid_count((fields.get("usage") or {}).get(key)) for key in USAGE_KEYS}
        # Counts are cumulative. Some servers fill in a count that they have already given with 0.
        self._usage |= {key: max(n, self._usage.get(key, 0)) for key, n in counts.items() if n is not None}

    def _add_piece(self, block: _Block, key: str, piece: str) -> None:
        if key == "signature":  # It replaces the earlier value, as in Anthropic's own client.
            block.opening[key] = piece
            return
        block.pieces[key].append(piece)
        if key == "text":
            self._splitter.add(piece)
        elif piece:
            self._show("reasoning" if key == "thinking" else "tool_call", piece)

    def turn(self, *, saw_done: bool) -> Turn | None:
        reason = str(self._message.get("stop_reason") or "")
        if not (reason or (saw_done and self._message)) or finish_of(reason) == Finish.BROKEN_OFF:
            return None
        self.reported = {"model": self._message["model"]} if "model" in self._message else {}
        turn = Turn(reply_id=str(self._message.get("id", "")), finish=finish_of(reason), usage=self._counts())
        category = self._message.get("stop_details", {}).get("category")
        turn.finish_as_sent = f"{reason}, {category}" if category else reason
        blocks = [self._finished(block, turn) for block in self._blocks]
        ensure_unique_ids(turn.calls)
        for call, block in zip(turn.calls, (b for b in blocks if b["type"] == "tool_use"), strict=True):
            block["id"] = call.id
        turn.text = "".join(block["text"] for block in blocks if block["type"] == "text")
        turn.reasoning = "\n\n".join(block["thinking"] for block in blocks if block.get("thinking"))
        if not turn.reasoning:
            turn.reasoning, turn.text = thinking.split(turn.text)
        turn.echo = {"blocks": blocks} | {key: self._message[key] for key in ("stop_sequence",) if key in self._message}
        return turn

    @staticmethod
    def _finished(block: _Block, turn: Turn) -> Data:
        """The block as it is sent back. A call, or a block of an unknown type, is also noted in `turn`."""
        opening, kind = block.opening, str(block.opening.get("type"))
        if kind == "text":
            return {"type": kind, "text": block.text("text")}
        if kind == "thinking":
            return {"type": kind, "thinking": block.text("thinking"), "signature": block.text("signature")}
        if kind == "redacted_thinking":
            return {"type": kind, "data": block.text("data")}
        if kind != "tool_use":
            turn.unread.append(kind)
            return {"type": kind}
        arguments = block.text("partial_json") or json.dumps(opening.get("input") or {})
        turn.calls.append(call := ToolCall(str(opening.get("id") or ""), str(opening.get("name") or ""), arguments))
        return {"type": kind, "id": call.id, "name": call.name, "input": parse_arguments(arguments) or {}}

    def _counts(self) -> Data:
        """The API counts cache reads and writes apart from `input_tokens`. In events they are parts of the prompt."""
        if not self._usage:
            return {}
        fresh, read, written, output = map(self._usage.get, USAGE_KEYS)
        prompt = None if fresh is None else fresh + (read or 0) + (written or 0)
        counts = {"prompt_tokens": prompt, "completion_tokens": output, "cached_tokens": read}
        return counts | ({"cache_write_tokens": written} if written else {})
