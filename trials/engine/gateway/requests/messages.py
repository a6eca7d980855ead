"""An agent program's Messages request."""

import re
from collections.abc import Iterator

from trials.engine.endpoints.dialects.messages import DEFAULT_MAX_TOKENS, Messages
from trials.engine.gateway.requests.base import (
    FETCHED_CONTENT,
    PROVIDERS_TOOL,
    Entry,
    ProgramRequest,
    Refused,
    objects,
    only,
    prefixed,
    require,
    require_role,
    texts_of,
)
from trials.record.events import Data

_SETTINGS = (
    *("system", "tools", "tool_choice", "max_tokens", "thinking", "output_config", "cache_control"),
    *("stop_sequences", "temperature", "top_p", "top_k"),
)
_BLOCK_KEYS = {
    "text": ("text",),
    "thinking": ("thinking", "signature"),
    "redacted_thinking": ("data",),
    "tool_use": ("id", "name", "input"),
    "tool_result": ("tool_use_id", "content", "is_error"),
    "tool_reference": ("tool_name",),
    "image": ("source",),
    "document": ("source", "title", "context"),
}
# Anthropic defines the dated ones, but the client runs them.
_CLIENT_TOOL = re.compile(r"custom|(bash|text_editor|memory|computer)_\d{8}")


class MessagesRequest(ProgramRequest):
    dialect = Messages()
    passed_headers = ("anthropic-version", "anthropic-beta")

    def _read(self, body: Data) -> None:
        for tool in objects(body, "tools"):
            if not _CLIENT_TOOL.fullmatch(kind := str(tool.get("type") or "custom")):
                raise Refused(PROVIDERS_TOOL.format(allowed="custom", given=kind[:80]))
        if body.get("mcp_servers"):
            raise Refused(PROVIDERS_TOOL.format(allowed="custom", given="mcp_servers"))
        require(body, dict, "thinking", "output_config", "tool_choice")
        require(body, int, "max_tokens")
        self.items = [_message(message) for message in objects(body, "messages")]
        self.settings = {"max_tokens": DEFAULT_MAX_TOKENS} | only(body, _SETTINGS)
        if "system" in self.settings:
            self.settings["system"] = _content(body, "system")

    def entries(self) -> Iterator[Entry]:
        if system := self.settings.get("system"):
            yield Entry("system", "\n".join(texts_of(system)))
        for message in self.items:
            role, content = message["role"], message["content"]
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                if block["type"] == "tool_use":
                    yield Entry("assistant", call_id=str(block.get("id")))
                elif block["type"] == "tool_result":
                    output = "\n".join(texts_of(block.get("content")))
                    yield Entry("tool", output, str(block.get("tool_use_id", "")), bool(block.get("is_error")))
                elif "thinking" not in block["type"]:
                    yield Entry(role, texts_of([block])[0])

    def tool_names(self) -> list[str]:
        offered = () if self.settings.get("tool_choice", {}).get("type") == "none" else self.settings.get("tools") or ()
        return [str(tool["name"]) for tool in offered if tool.get("name")]

    def add_nonce(self, nonce: str) -> None:
        self.settings["system"] = prefixed(nonce, self.settings.get("system") or [])
        for tool in self.settings.get("tools") or ():  # Tools come before the nonce, so they must not be cached alone.
            tool.pop("cache_control", None)

    def may_insert_at(self, place: int) -> bool:
        """A call's results must come straight after it, and a system message must be last or precede a reply."""
        follows_system = self.items[place - 1]["role"] == "system"
        content = self.items[place]["content"] if place < len(self.items) else ""
        has_results = isinstance(content, list) and any(block["type"] == "tool_result" for block in content)
        return not (follows_system or has_results)


def _message(given: Data) -> Data:
    require_role(given, ("user", "assistant", "system"))
    return {"role": given["role"], "content": _content(given, "content")}


def _content(holder: Data, key: str) -> str | list[Data]:
    content = holder.get(key)
    return content if isinstance(content, str) else [_block(block) for block in objects(holder, key)]


def _block(given: Data) -> Data:
    if (kind := str(given.get("type"))) not in _BLOCK_KEYS:
        raise Refused(f"The gateway does not relay blocks of the type `{kind[:80]}`.")
    block = only(given, ("type", "cache_control", *_BLOCK_KEYS[kind]))
    if "content" in block:
        block["content"] = _content(block, "content")
    if "source" in block:
        require(block, dict, "source")
        if block["source"].get("type") not in ("base64", "text"):
            raise Refused(FETCHED_CONTENT)
        block["source"] = only(block["source"], ("type", "media_type", "data"))
    return block
