"""An agent program's Chat Completions request."""

from collections.abc import Iterator

from trials.engine.endpoints.dialects.chat import Chat
from trials.engine.gateway.requests.base import (
    FETCHED_CONTENT,
    PROVIDERS_TOOL,
    Entry,
    ProgramRequest,
    Refused,
    objects,
    only,
    prefixed,
    require_role,
    texts_of,
)
from trials.record.events import Data

_SETTINGS = (
    *("tools", "tool_choice", "parallel_tool_calls", "response_format", "stop", "seed", "max_tokens"),
    *("temperature", "top_p", "frequency_penalty", "presence_penalty", "reasoning_effort"),
)
_MESSAGE_KEYS = (
    *("role", "content", "name", "tool_calls", "tool_call_id"),
    *("reasoning_content", "reasoning", "reasoning_details"),
)
_CALL_KEYS = ("id", "type", "function", "extra_content")
_ROLES = ("system", "developer", "user", "assistant", "tool")


class ChatRequest(ProgramRequest):
    dialect = Chat()

    def _read(self, body: Data) -> None:
        for tool in objects(body, "tools"):
            if tool.get("type") != "function":
                raise Refused(PROVIDERS_TOOL.format(allowed="function", given=str(tool.get("type"))[:80]))
        body["max_tokens"] = body.get("max_completion_tokens") or body.get("max_tokens")
        self.items = [_message(message) for message in objects(body, "messages")]
        self.settings = only(body, _SETTINGS)

    def entries(self) -> Iterator[Entry]:
        for message in self.items:
            yield Entry(message["role"], "\n".join(texts_of(message["content"])), str(message.get("tool_call_id", "")))
            yield from (Entry("assistant", call_id=str(call.get("id"))) for call in message.get("tool_calls", ()))

    def tool_names(self) -> list[str]:
        offered = () if self.settings.get("tool_choice") == "none" else self.settings.get("tools") or ()
        functions = (tool.get("function") for tool in offered)
        return [str(function["name"]) for function in functions if isinstance(function, dict) and function.get("name")]

    def add_nonce(self, nonce: str) -> None:
        self.items[0]["content"] = prefixed(nonce, self.items[0]["content"])

    def may_insert_at(self, place: int) -> bool:
        return place == len(self.items) or self.items[place]["role"] != "tool"


def _message(given: Data) -> Data:
    require_role(given, _ROLES)
    message = only(given, _MESSAGE_KEYS)
    if not isinstance(given.get("content"), str):
        message["content"] = [_part(part) for part in objects(given, "content")] or ""
    if "tool_calls" in message:
        message["tool_calls"] = [only(call, _CALL_KEYS) for call in objects(given, "tool_calls")]
    return message


def _part(part: Data) -> Data:
    if part.get("type") == "text" and isinstance(part.get("text"), str):
        return only(part, ("type", "text", "cache_control"))
    image = part.get("image_url")
    if part.get("type") == "image_url" and isinstance(image, dict) and str(image.get("url")).startswith("data:image/"):
        return {"type": "image_url", "image_url": only(image, ("url", "detail"))}
    raise Refused(FETCHED_CONTENT)
