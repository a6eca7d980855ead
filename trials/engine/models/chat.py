"""Chat Completions: its history, and its stream in all the shapes that servers give it."""

import json
from collections.abc import Sequence

from trials.engine.events import Data, Event
from trials.engine.harness import TOOL, Harness
from trials.engine.models import thinking
from trials.engine.models.base import Show, ToolCall, Turn, parse_arguments
from trials.engine.models.dialect import count, data_of, give_ids, result_text, valid_arguments, whole

_REASONING_FIELDS = ("reasoning_content", "reasoning")
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


class Chat:
    path = "/chat/completions"
    history_key = "messages"

    def items(self, step: Sequence[Event]) -> list[Data]:
        if step[0].kind == "prompt":
            return [{"role": step[0].data["role"], "content": step[0].data["text"]}]
        echo = data_of(step, "usage")[0]["echo"]
        text, reasoning = ("".join(data["text"] for data in data_of(step, kind)) for kind in ("message", "reasoning"))
        message: Data = {"role": "assistant", "content": echo.get("content", text)}
        # Reasoning goes back under the name that it came in, and under no other.
        message |= dict.fromkeys(echo.get("reasoning_fields", ()), reasoning)
        if "reasoning_details" in echo:
            message["reasoning_details"] = echo["reasoning_details"]
        if calls := data_of(step, "tool_call"):
            message["tool_calls"] = [
                {
                    "id": call["id"],
                    "type": "function",
                    "function": {"name": call["name"] or "unnamed", "arguments": valid_arguments(call)},
                }
                | echo.get("calls", {}).get(call["id"], {})
                for call in calls
            ]
        results = data_of(step, "tool_result")
        return [message, *({"role": "tool", "tool_call_id": r["id"], "content": result_text(r)} for r in results)]

    def settings(self, harness: Harness) -> Data:
        return {
            "tools": [{"type": "function", "function": TOOL}],
            "stream_options": {"include_usage": True},
            "temperature": harness.temperature,
            "max_tokens": harness.max_output_tokens,
            "reasoning_effort": harness.reasoning_effort,
        }

    def assembler(self, show: Show) -> "ChatAssembler":
        return ChatAssembler(show)


class ChatAssembler:
    def __init__(self, show: Show) -> None:
        self.reported: Data = {}
        self._show = show
        self._splitter = thinking.LiveSplitter(show)
        self._turn = Turn()
        # Texts are kept in pieces: adding each to the whole would copy the whole each time.
        self._content: list[str] = []
        self._reasoning: list[str] = []
        self._arguments: list[list[str]] = []
        self._detail_texts: dict[tuple[int, str], list[str]] = {}
        self._fields: dict[str, None] = {}
        self._details: list[Data] = []
        self._by_index: dict[object, int] = {}
        self._extras: list[tuple[ToolCall, Data]] = []
        self._saw_choice = False
        self._is_marked = False

    def add(self, chunk: Data) -> None:
        self.reported |= {key: chunk[key] for key in ("model", "system_fingerprint") if chunk.get(key)}
        self._turn.reply_id = self._turn.reply_id or str(chunk.get("id") or "")
        self._turn.created = self._turn.created or str(chunk.get("created") or "")
        if usage := chunk.get("usage"):
            cached = (
                (usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
                usage.get("prompt_cache_hit_tokens"),
                (chunk.get("timings") or {}).get("cache_n"),
            )
            self._turn.usage = {
                "prompt_tokens": count(usage.get("prompt_tokens")),
                "completion_tokens": count(usage.get("completion_tokens")),
                "cached_tokens": next((known for known in map(count, cached) if known is not None), None),
            }
        for choice in (chunk.get("choices") or [])[:1]:
            self._saw_choice = True
            self._turn.finish = str(choice.get("finish_reason") or self._turn.finish)
            self._add_delta(choice.get("delta") or choice.get("message") or {})

    def turn(self, *, saw_done: bool) -> Turn | None:
        turn = self._turn
        if turn.finish in _BROKEN_OFF or not (turn.finish or (saw_done and self._saw_choice)):
            return None
        reasoning, content = whole("".join(self._reasoning)), whole("".join(self._content))
        if self._is_marked:
            reasoning, content = thinking.untagged(reasoning), content.removeprefix("</thought>")
        turn.reasoning, turn.text = reasoning, content
        if not turn.reasoning:
            turn.reasoning, turn.text = thinking.split(turn.text)
            if turn.reasoning:  # It goes back inside the content, as it came.
                self._fields.clear()
        give_ids(turn.calls)
        for call, pieces in zip(turn.calls, self._arguments, strict=True):
            call.arguments = whole("".join(pieces))
        for (place, name), pieces in self._detail_texts.items():
            self._details[place][name] = whole("".join(pieces))
        echo = {
            "content": content if turn.text != content else None,
            "reasoning_fields": list(self._fields),
            "reasoning_details": self._details,
            "calls": {call.id: extra for call, extra in self._extras},
        }
        turn.echo = {key: value for key, value in echo.items() if value}
        return turn

    def _add_delta(self, delta: Data) -> None:
        named = [name for name in _REASONING_FIELDS if isinstance(delta.get(name), str)]
        self._fields |= dict.fromkeys(named)
        details = [self._add_detail(detail) for detail in delta.get("reasoning_details") or []]
        if thought := next((delta[name] for name in named if delta[name]), "".join(details)):
            self._reasoning.append(thought)
            self._show("reasoning", thought)
        self._turn.refused |= bool(delta.get("refusal"))
        content = delta.get("content") or delta.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(part.get("text") or "" for part in content)
        if content and ((delta.get("extra_content") or {}).get("google") or {}).get("thought") is True:
            self._is_marked = True  # Gemini's summaries, which may have tags as well.
            self._reasoning.append(content)
            self._show("reasoning", thinking.untagged(content))
        elif content:
            self._splitter.add(content.removeprefix("</thought>") if self._is_marked and not self._content else content)
            self._content.append(content)
        for piece in delta.get("tool_calls") or []:
            self._add_call(piece)

    def _add_detail(self, detail: Data) -> str:
        """Join the streamed pieces of one block, and return its readable text."""
        key = next((key for key in ("text", "summary") if isinstance(detail.get(key), str)), None)
        last = self._details[-1] if self._details else {}
        is_same_block = all(last.get(name) == detail.get(name) for name in ("type", "index"))
        if last and is_same_block and "data" not in detail:
            last |= {name: value for name, value in detail.items() if value}
        else:
            self._details.append(dict(detail))
        if key:
            self._detail_texts.setdefault((len(self._details) - 1, key), []).append(detail[key])
        return detail[key] if key else ""

    def _add_call(self, piece: Data) -> None:
        """A new id or a new index opens a call. Anything else extends one."""
        calls, index, call_id = self._turn.calls, piece.get("index"), str(piece.get("id") or "")
        function = piece.get("function") or {}
        place = self._by_index.get(index)
        arguments = function.get("arguments")
        text = arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
        if place is None or (call_id and calls[place].id and call_id != calls[place].id):
            place = self._open_call("")
        elif not call_id and _starts_another(self._arguments[place], text):
            place = self._open_call(str(function.get("name") or calls[place].name))
        self._by_index[index] = self._by_index[None] = place
        call = calls[place]
        call.id = call.id or call_id
        call.name = call.name or str(function.get("name") or "")
        if text:
            self._arguments[place].append(text)
            self._show("tool_call", text)
        if piece.get("extra_content"):
            self._extras.append((call, {"extra_content": piece["extra_content"]}))

    def _open_call(self, name: str) -> int:
        self._turn.calls.append(ToolCall(name=name))
        self._arguments.append([])
        return len(self._arguments) - 1


def _starts_another(pieces: list[str], text: str) -> bool:
    """With neither ids nor indexes, an object that opens after complete arguments can only be the next call's."""
    may_be_complete = pieces and pieces[-1].rstrip()[-1:] in ("}", "")
    return bool(text.startswith("{") and may_be_complete and parse_arguments("".join(pieces)))
