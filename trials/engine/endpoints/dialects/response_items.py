"""Collects the output items of a Responses stream.

An item can arrive in three ways: in pieces, in its `done` event, and in the final event. Servers leave any of them out.
"""

from trials.record.events import Data

_PartialCall = tuple[Data, list[str]]  # A call as its `added` event gave it, and the pieces of its arguments.


def _is_call(item: Data) -> bool:
    return item.get("type") == "function_call"


def _has_same_id(one: Data, other: Data) -> bool:
    return any(one.get(key) and one[key] == other.get(key) for key in ("call_id", "id"))


def _is_same_call(one: Data, other: Data) -> bool:
    return _has_same_id(one, other) or all(one.get(key) == other.get(key) for key in ("name", "arguments"))


class ItemCollector:
    def __init__(self) -> None:
        self._done: list[Data] = []
        self._partial_calls: list[_PartialCall] = []
        self._by_key: dict[tuple[str, object], _PartialCall] = {}
        self._text: list[str] = []

    def add(self, chunk: Data) -> None:
        kind = chunk.get("type")
        if kind == "response.output_item.done":
            self._done.append(dict(chunk["item"]))
        elif kind == "response.output_item.added" and _is_call(chunk["item"]):
            call: _PartialCall = (dict(chunk["item"]), [])
            self._partial_calls.append(call)
            self._by_key["item_id", chunk["item"].get("id")] = call
            self._by_key["output_index", chunk.get("output_index")] = call
        elif kind == "response.function_call_arguments.delta":
            self._call_of(chunk)[1].append(str(chunk.get("delta") or ""))
        elif kind == "response.function_call_arguments.done":
            item, pieces = self._call_of(chunk)
            item["name"] = item.get("name") or chunk.get("name")
            pieces[:] = [str(chunk["arguments"])] if chunk.get("arguments") else pieces
        elif kind == "response.output_text.delta":
            self._text.append(str(chunk.get("delta") or ""))

    def _call_of(self, chunk: Data) -> _PartialCall:
        for key in ("item_id", "output_index"):
            if chunk.get(key) is not None and (call := self._by_key.get((key, chunk[key]))):
                return call
        if not self._partial_calls:
            self._partial_calls.append(({"type": "function_call"}, []))
        return self._partial_calls[-1]

    def items(self, final: list[Data]) -> list[Data]:
        """`final` is the `output` of the last event. A call that came in any of the three ways is in the result."""
        items = final[:] if len(final) > len(self._done) else self._done[:]
        if (text := "".join(self._text)) and not any(item.get("type") == "message" for item in items):
            items.append({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        streamed = [
            item | {"arguments": "".join(pieces) or item.get("arguments", "")} for item, pieces in self._partial_calls
        ]
        for item in final:  # Only function calls are put together from pieces.
            if "call_id" in item and not _is_call(item) and not any(_has_same_id(item, other) for other in items):
                items.append(item)
        for source in (self._done, final, streamed):
            known, offered = list(filter(_is_call, items)), list(filter(_is_call, source))
            for call in offered:
                if same := next((other for other in known if _is_same_call(call, other)), None):
                    same["arguments"] = same.get("arguments") or call.get("arguments")
                elif len(offered) > len(known):  # Otherwise this is a known call under another id.
                    items.append(call)
        return items
