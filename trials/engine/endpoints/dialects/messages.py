"""Anthropic's Messages API: builds its requests. Every block of a reply goes back as it came, signatures included."""

from collections.abc import Sequence

from trials.engine.endpoints.base import Show, parse_arguments
from trials.engine.endpoints.dialects.base import Dialect, result_text
from trials.engine.endpoints.dialects.message_blocks import MessagesAssembler
from trials.engine.harness import TOOL, Harness
from trials.record import kinds
from trials.record.events import Data, Event, payloads

# The version that Claude Code sends. The later one, 2026-10-21, has no `temperature`, and not every host has it.
VERSION = "2023-06-01"
DEFAULT_MAX_TOKENS = 32_000  # The API requires a limit, and thinking counts towards it.

# The provider caches a prompt only up to a block with this marker. The tools get none: they come before the system
# prompt, so a cold run's nonce would not keep them from being read from the cache.
_BREAKPOINT: Data = {"cache_control": {"type": "ephemeral"}}


class Messages(Dialect):
    path = "/messages"
    history_key = "messages"

    def items(self, step: Sequence[Event]) -> list[Data]:
        if isinstance(prompt := step[0].payload, kinds.Prompt):
            return [] if prompt.role == "system" else [{"role": prompt.role, "content": [_text(prompt.text)]}]
        echo = payloads(step, kinds.Usage)[0].echo
        blocks = echo["blocks"] if "blocks" in echo else _plain_blocks(step)
        # A model may write a blank text block, which the API then refuses.
        reply = {"role": "assistant", "content": [b for b in blocks if b["type"] != "text" or b["text"].strip()]}
        results = [_result(result) for result in payloads(step, kinds.ToolResult)]
        return [reply, {"role": "user", "content": results}] if results else [reply]

    def settings(self, harness: Harness) -> Data:
        defaults = {"tools": self.tools(TOOL), "max_tokens": DEFAULT_MAX_TOKENS, "thinking": {"type": "adaptive"}}
        return self.relayed(defaults, harness)

    def relayed(self, settings: Data, harness: Harness) -> Data:
        chosen = {"max_tokens": harness.max_output_tokens, "temperature": harness.temperature}
        settings = settings | {key: value for key, value in chosen.items() if value is not None}
        if harness.reasoning_effort == "none":
            settings["thinking"] = {"type": "disabled"}
        elif harness.reasoning_effort:
            settings["output_config"] = settings.get("output_config", {}) | {"effort": harness.reasoning_effort}
        if (thinking := settings.get("thinking", {})).get("type") in ("adaptive", "enabled"):
            settings["thinking"] = thinking | {"display": "summarized"}  # Some models send only a signature by default.
        return settings

    def tools(self, tool: Data) -> list[Data]:
        return [{"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}]

    def system_settings(self, prompt: str) -> Data:
        return {"system": [_text(prompt) | _BREAKPOINT]} if prompt.strip() else {}

    def as_last(self, item: Data) -> Data:
        *earlier, last = item["content"]
        return item | {"content": [*earlier, last | _BREAKPOINT]}

    def headers(self, key: str) -> dict[str, str]:
        return {"anthropic-version": VERSION} | ({"x-api-key": key} if key else {})

    def assembler(self, show: Show) -> MessagesAssembler:
        return MessagesAssembler(show)


def _text(text: str) -> Data:
    return {"type": "text", "text": text}


def _plain_blocks(step: Sequence[Event]) -> list[Data]:
    """For a turn that another model took before a fork."""
    return [_text(said.text) for said in payloads(step, kinds.Message)] + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": parse_arguments(call.arguments) or {}}
        for call in payloads(step, kinds.ToolCall)
    ]


def _result(result: kinds.ToolResult) -> Data:
    block: Data = {"type": "tool_result", "tool_use_id": result.id, "content": result_text(result)}
    return block | {"is_error": True} if result.exit_code is None or result.timed_out else block
