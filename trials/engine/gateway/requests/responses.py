"""An agent program's Responses request."""

import json
from collections.abc import Iterator

from trials.engine.endpoints.dialects.responses import CLIENT_CALLS, Responses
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
    *("instructions", "tools", "tool_choice", "parallel_tool_calls", "reasoning", "text", "max_output_tokens"),
    *("temperature", "top_p", "truncation", "prompt_cache_key"),
)
_CLIENT_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch")
_RESULTS = (
    *("function_call_output", "custom_tool_call_output", "tool_search_output"),
    *("local_shell_call_output", "apply_patch_call_output"),
)
_OTHER_ITEMS = ("message", "agent_message", "reasoning", "compaction", "additional_tools", "configuration_update")
_PART_KEYS = {
    **dict.fromkeys(("input_text", "text", "reasoning_text"), ("text",)),
    "output_text": ("text", "annotations"),
    "refusal": ("refusal",),
    "encrypted_content": ("encrypted_content",),
    "input_image": ("image_url", "detail"),
    "input_file": ("file_data", "filename"),
}


class ResponsesRequest(ProgramRequest):
    dialect = Responses(CLIENT_CALLS)
    passed_headers = ("x-openai-internal-codex-responses-lite",)  # It tells the endpoint that the tools are in `input`.

    def _read(self, body: Data) -> None:
        if body.get("previous_response_id") or body.get("conversation"):
            raise Refused("The gateway stores no conversation, so `input` must hold the whole history.")
        if isinstance(body["input"], str):
            body["input"] = [self.user_item(body["input"])]
        require(body, dict, "reasoning")
        require(body, str, "instructions")
        self.items = [_item(item) for item in objects(body, "input")]
        self.settings = only(body, _SETTINGS)
        self._tool_names = [name for holder in (body, *self.items) for name in _checked_tool_names(holder)]
        if isinstance(choice := body.get("tool_choice"), dict) and choice.get("type") != "allowed_tools":
            _check_tool(choice)

    def entries(self) -> Iterator[Entry]:
        if instructions := self.settings.get("instructions"):
            yield Entry("system", instructions)
        for item in self.items:
            kind, call_id = item.get("type", "message"), str(item.get("call_id", ""))
            if kind == "message":
                yield from (Entry(item["role"], text) for text in texts_of(item.get("content")))
            elif kind == "agent_message":  # From another of the program's agents.
                yield Entry("user", "\n".join(texts_of(item.get("content"))))
            elif kind in CLIENT_CALLS:
                yield Entry("assistant", call_id=call_id)
            elif kind == "tool_search_output":
                yield Entry("tool", json.dumps(_checked_tool_names(item)), call_id)
            elif kind in _RESULTS:
                yield Entry("tool", "\n".join(texts_of(item.get("output"))), call_id)

    def tool_names(self) -> list[str]:
        return [] if self.settings.get("tool_choice") == "none" else self._tool_names

    def add_nonce(self, nonce: str) -> None:
        first = next((item for item in self.items if item.get("type", "message") == "message"), None)
        if self.settings.get("instructions") or first is None or first["role"] == "assistant":
            self.settings["instructions"] = prefixed(nonce, self.settings.get("instructions", ""))
        else:
            first["content"] = prefixed(nonce, first.get("content", ""), "input_text")

    def may_insert_at(self, place: int) -> bool:
        """A reply's items stay together, and so do its results."""
        before = self.items[place - 1]
        is_in_reply = before.get("type") in ("reasoning", *CLIENT_CALLS) or before.get("role") == "assistant"
        return place == len(self.items) or not (is_in_reply or self.items[place].get("type") in _RESULTS)

    def user_item(self, text: str) -> Data:
        return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


def _check_tool(tool: Data) -> None:
    kind = tool.get("type")
    if kind not in _CLIENT_TOOLS and (kind, tool.get("execution")) != ("tool_search", "client"):
        raise Refused(PROVIDERS_TOOL.format(allowed="function", given=str(kind)[:80]))


def _checked_tool_names(holder: Data) -> list[str]:
    """The names of the `tools` of a request, an input item or a namespace."""
    names = []
    for tool in objects(holder, "tools"):
        _check_tool(tool)
        names += _checked_tool_names(tool) if "tools" in tool else [str(tool.get("name") or tool["type"])]
    return names


def _item(given: Data) -> Data:
    item, kind = dict(given), given.get("type", "message")
    if kind not in (*CLIENT_CALLS, *_RESULTS, *_OTHER_ITEMS):
        raise Refused(f"The gateway does not relay items of the type `{str(kind)[:80]}`.")
    if kind == "message":
        require_role(item, ("system", "developer", "user", "assistant"))
    for key in ("content", "output"):
        if item.get(key) is None:
            item.pop(key, None)
        elif not isinstance(item[key], str):
            item[key] = [_part(part) for part in objects(item, key)]
    return item


def _part(part: Data) -> Data:
    kind = str(part.get("type"))
    is_elsewhere = part.get("file_id") or part.get("file_url")
    is_linked_image = kind == "input_image" and not str(part.get("image_url")).startswith("data:")
    if kind not in _PART_KEYS or is_elsewhere or is_linked_image:
        raise Refused(FETCHED_CONTENT)
    return only(part, ("type", *_PART_KEYS[kind]))
