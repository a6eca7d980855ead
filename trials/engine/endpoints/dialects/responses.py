"""The Responses API, used without stored state: every output item goes back in the next request."""

import json
from collections.abc import Collection, Sequence

from trials.engine.endpoints.base import Show, ToolCall, Turn
from trials.engine.endpoints.dialects import thinking
from trials.engine.endpoints.dialects.base import (
    Dialect,
    ensure_unique_ids,
    join_surrogates,
    result_text,
    token_counts,
    valid_arguments,
)
from trials.engine.endpoints.dialects.finishes import Finish, finish_of
from trials.engine.endpoints.dialects.response_items import ItemCollector
from trials.engine.harness import TOOL, Harness
from trials.record import kinds
from trials.record.events import Data, Event, payloads

_DELTA_KINDS = {
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.output_text.delta": "message",
    "response.refusal.delta": "message",
    "response.function_call_arguments.delta": "tool_call",
    "response.custom_tool_call_input.delta": "tool_call",
}
# The items that call a tool which the client runs, and the key that holds each one's arguments.
CLIENT_CALLS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "tool_search_call": "arguments",
    "local_shell_call": "action",
    "apply_patch_call": "operation",
}


def _plain_items(step: Sequence[Event]) -> list[Data]:
    """For a turn that another model took before a fork."""
    return [{"role": "assistant", "content": said.text} for said in payloads(step, kinds.Message)] + [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in payloads(step, kinds.ToolCall)
    ]


class Responses(Dialect):
    path = "/responses"
    history_key = "input"

    def __init__(self, call_types: Collection[str] = ("function_call",)) -> None:
        """`call_types` are the keys of CLIENT_CALLS that the client can answer."""
        self._call_types = call_types

    def items(self, step: Sequence[Event]) -> list[Data]:
        if isinstance(prompt := step[0].payload, kinds.Prompt):
            return [{"role": prompt.role, "content": prompt.text}]
        echo = payloads(step, kinds.Usage)[0].echo
        output = [
            item | {"arguments": valid_arguments(item["arguments"])} if item.get("type") == "function_call" else item
            for item in (echo["items"] if "items" in echo else _plain_items(step))
        ]
        results = payloads(step, kinds.ToolResult)
        return output + [{"type": "function_call_output", "call_id": r.id, "output": result_text(r)} for r in results]

    def settings(self, harness: Harness) -> Data:
        return {
            "tools": self.tools(TOOL),
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "reasoning": {"summary": "auto"} | ({"effort": effort} if (effort := harness.reasoning_effort) else {}),
            "temperature": harness.temperature,
            "max_output_tokens": harness.max_output_tokens,
        }

    def tools(self, tool: Data) -> list[Data]:
        return [{"type": "function", **tool}]

    def assembler(self, show: Show) -> "ResponsesAssembler":
        return ResponsesAssembler(show, self._call_types)

    def relayed(self, settings: Data, harness: Harness) -> Data:
        own = super().relayed(settings, harness)
        return own | {"reasoning": settings.get("reasoning", {}) | own["reasoning"]}


def _call_in(item: Data) -> ToolCall:
    kind = item["type"]
    arguments = item.get(CLIENT_CALLS[kind]) or ""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    if kind in ("function_call", "custom_tool_call"):
        item[CLIENT_CALLS[kind]], name = text, str(item.get("name") or "")
    else:
        name = kind.removesuffix("_call")
    return ToolCall(str(item.get("call_id") or ""), name, text)


class ResponsesAssembler:
    def __init__(self, show: Show, call_types: Collection[str]) -> None:
        self.reported: Data = {}
        self._call_types = call_types
        self._show = show
        self._splitter = thinking.LiveSplitter(show)
        self._streamed_reasoning: list[str] = []
        self._items = ItemCollector()
        self._final: Data | None = None

    def add(self, chunk: Data) -> None:
        kind = chunk.get("type")
        self._items.add(chunk)
        if kind in _DELTA_KINDS:
            self._add_delta(_DELTA_KINDS[kind], str(chunk.get("delta") or ""))
        elif kind in ("response.completed", "response.incomplete"):
            self._final = {**chunk["response"], "status": kind.removeprefix("response.")}
        elif chunk.get("object") == "response":  # The server did not stream.
            self._final = chunk

    def _add_delta(self, kind: str, text: str) -> None:
        if kind == "reasoning":
            self._streamed_reasoning.append(text)
        if kind == "message":
            self._splitter.add(text)
        elif text:
            self._show(kind, text)

    def turn(self, *, saw_done: bool) -> Turn | None:
        if self._final is None or self._final.get("status") in ("queued", "in_progress", "cancelled", "failed"):
            return None
        self.reported = {key: self._final[key] for key in ("model", "system_fingerprint") if self._final.get(key)}
        items = self._items.items(list(self._final.get("output") or []))
        turn = Turn(echo={"items": items})
        turn.reply_id, turn.created = (str(self._final.get(key) or "") for key in ("id", "created_at"))
        thoughts, call_items = [], []
        for item in items:
            parts = item.get("content") or item.get("summary") or []
            texts = [part.get("text") or part.get("refusal") or "" for part in parts]
            if item.get("type") == "reasoning":
                thoughts += texts
            elif item.get("type") == "message":
                turn.text += join_surrogates("".join(texts))
                turn.refused |= any(part.get("type") == "refusal" for part in parts)
            elif item.get("type") in self._call_types and item.get("execution") != "server":
                turn.calls.append(_call_in(item))
                call_items.append(item)
            else:
                turn.unread.append(str(item.get("type")))
        ensure_unique_ids(turn.calls)
        for call, item in zip(turn.calls, call_items, strict=True):
            item["call_id"] = call.id
        reasoning = join_surrogates("\n\n".join(filter(None, thoughts)) or "".join(self._streamed_reasoning))
        turn.reasoning, turn.text = (reasoning, turn.text) if reasoning else thinking.split(turn.text)
        if cause := str((self._final.get("incomplete_details") or {}).get("reason") or ""):
            turn.finish, turn.finish_as_sent = finish_of(cause), cause
        elif self._final.get("status") == "incomplete":
            turn.finish = Finish.LENGTH.value
        else:
            turn.finish = (Finish.TOOL_CALLS if turn.calls else Finish.STOP).value
        if usage := self._final.get("usage"):
            turn.usage = token_counts(usage, "input_tokens", "output_tokens")
        return None if turn.finish == Finish.BROKEN_OFF else turn
