"""The Chat Completions API: builds the message history, and assembles a turn from each variant of the stream."""

from collections.abc import Sequence

from trials.engine.endpoints.base import Show, ToolCall, Turn
from trials.engine.endpoints.dialects import thinking
from trials.engine.endpoints.dialects.base import Dialect, join_surrogates, result_text, token_counts, valid_arguments
from trials.engine.endpoints.dialects.chat_calls import CallCollector
from trials.engine.endpoints.dialects.finishes import Finish, finish_of
from trials.engine.harness import TOOL, Harness
from trials.record import kinds
from trials.record.events import Data, Event, payloads

REASONING_FIELDS = ("reasoning_content", "reasoning")
_TEXT_PARTS = (None, "text", "output_text", "refusal", "reference", "redacted_thinking")


def assistant_message(reasoning: str, text: str, calls: Sequence[ToolCall | kinds.ToolCall], echo: Data) -> Data:
    message: Data = {"role": "assistant", "content": echo.get("content", text)}
    # Send reasoning back under the same field name that the server used.
    message |= dict.fromkeys(echo.get("reasoning_fields", ()), reasoning)
    if echo.get("thinking_part"):
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": reasoning}]}
        message["content"] = [thought, *([{"type": "text", "text": text}] if text else [])]
    if "reasoning_details" in echo:
        message["reasoning_details"] = echo["reasoning_details"]
    if calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name or "unnamed", "arguments": valid_arguments(call.arguments)},
            }
            | echo.get("calls", {}).get(call.id, {})
            for call in calls
        ]
    return message


class Chat(Dialect):
    path = "/chat/completions"
    history_key = "messages"

    def items(self, step: Sequence[Event]) -> list[Data]:
        if isinstance(prompt := step[0].payload, kinds.Prompt):
            return [{"role": prompt.role, "content": prompt.text}]
        echo = payloads(step, kinds.Usage)[0].echo
        text = "".join(said.text for said in payloads(step, kinds.Message))
        reasoning = "".join(thought.text for thought in payloads(step, kinds.Reasoning))
        message = assistant_message(reasoning, text, payloads(step, kinds.ToolCall), echo)
        results = payloads(step, kinds.ToolResult)
        return [message, *({"role": "tool", "tool_call_id": r.id, "content": result_text(r)} for r in results)]

    def settings(self, harness: Harness) -> Data:
        return {
            "tools": self.tools(TOOL),
            "stream_options": {"include_usage": True},
            "temperature": harness.temperature,
            "max_tokens": harness.max_output_tokens,
            "reasoning_effort": harness.reasoning_effort,
        }

    def tools(self, tool: Data) -> list[Data]:
        return [{"type": "function", "function": tool}]

    def assembler(self, show: Show) -> "ChatAssembler":
        return ChatAssembler(show)


class ChatAssembler:
    def __init__(self, show: Show) -> None:
        self.reported: Data = {}
        self._show = show
        self._splitter = thinking.LiveSplitter(show)
        self._turn = Turn()
        # Texts are kept as lists of pieces, because repeated concatenation takes quadratic time.
        self._content: list[str] = []
        self._reasoning: list[str] = []
        self._calls = CallCollector(show)
        self._detail_texts: dict[tuple[int, str], list[str]] = {}
        self._fields: dict[str, None] = {}
        self._details: list[Data] = []
        self._has_thinking_parts = False
        self._saw_choice = False
        self._has_gemini_thoughts = False

    def add(self, chunk: Data) -> None:
        self.reported |= {key: chunk[key] for key in ("model", "system_fingerprint") if chunk.get(key)}
        self._turn.reply_id = self._turn.reply_id or str(chunk.get("id") or "")
        self._turn.created = self._turn.created or str(chunk.get("created") or "")
        if usage := chunk.get("usage"):
            cached = usage.get("prompt_cache_hit_tokens"), (chunk.get("timings") or {}).get("cache_n")
            self._turn.usage = token_counts(usage, "prompt_tokens", "completion_tokens", *cached)
        for choice in (chunk.get("choices") or [])[:1]:
            self._saw_choice = True
            if sent := str(choice.get("finish_reason") or ""):
                self._add_finish(sent, str(choice.get("native_finish_reason") or ""))
            self._add_delta(choice.get("delta") or choice.get("message") or {})

    def _add_finish(self, sent: str, native: str) -> None:
        """Some servers close every stream with one more `stop`, which must not hide the real reason."""
        finish = finish_of(sent, native)
        if finish != Finish.STOP or not self._turn.finish:
            self._turn.finish, self._turn.finish_as_sent = finish, f"{sent}, {native}" if native else sent

    def turn(self, *, saw_done: bool) -> Turn | None:
        turn = self._turn
        if turn.finish == Finish.BROKEN_OFF or not (turn.finish or (saw_done and self._saw_choice)):
            return None
        reasoning, content = join_surrogates("".join(self._reasoning)), join_surrogates("".join(self._content))
        if self._has_gemini_thoughts:
            reasoning, content = thinking.untagged(reasoning), content.removeprefix("</thought>")
        turn.reasoning, turn.text = reasoning, content
        if not turn.reasoning:
            turn.reasoning, turn.text = thinking.split(turn.text)
            if turn.reasoning:  # Inline reasoning is sent back inside the content, as it arrived.
                self._fields.clear()
        turn.calls, call_extras = self._calls.calls()
        for (place, name), pieces in self._detail_texts.items():
            self._details[place][name] = join_surrogates("".join(pieces))
        echo = {
            "content": content if turn.text != content else None,
            "reasoning_fields": list(self._fields),
            "reasoning_details": self._details,
            "calls": call_extras,
            "thinking_part": self._has_thinking_parts,
        }
        turn.echo = {key: value for key, value in echo.items() if value}
        return turn

    def _add_delta(self, delta: Data) -> None:
        named = [name for name in REASONING_FIELDS if isinstance(delta.get(name), str)]
        self._fields |= dict.fromkeys(named)
        details = [self._add_detail(detail) for detail in delta.get("reasoning_details") or []]
        if thought := next((delta[name] for name in named if delta[name]), "".join(details)):
            self._reasoning.append(thought)
            self._show("reasoning", thought)
        self._turn.refused |= bool(delta.get("refusal"))
        content = delta.get("content") or delta.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(map(self._add_part, content))
        if content and ((delta.get("extra_content") or {}).get("google") or {}).get("thought") is True:
            self._has_gemini_thoughts = True  # Gemini's summaries, which may have tags as well.
            self._reasoning.append(content)
            self._show("reasoning", thinking.untagged(content))
        elif content:
            self._splitter.add(
                content.removeprefix("</thought>") if self._has_gemini_thoughts and not self._content else content
            )
            self._content.append(content)
        for piece in delta.get("tool_calls") or []:
            self._calls.add(piece)
        if function := delta.get("function_call"):  # The form that came before `tool_calls`.
            self._calls.add({"function": function})

    def _add_part(self, part: Data) -> str:
        """Take one part of a `content` that is a list, and return the text that it adds to the answer."""
        if (kind := part.get("type")) in _TEXT_PARTS:
            return str(part.get("text") or "")
        if kind not in ("thinking", "reasoning"):
            self._turn.unread.append(str(kind))
            return ""
        inner = part.get(kind) or part.get("text") or ""
        thought = inner if isinstance(inner, str) else "".join(piece.get("text") or "" for piece in inner)
        self._has_thinking_parts |= isinstance(inner, list)
        self._reasoning.append(thought)
        self._show("reasoning", thought)
        return ""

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
