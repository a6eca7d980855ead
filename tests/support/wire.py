"""Replies for the scripted endpoint in the Messages and Responses APIs, event by event as the providers send them."""

import json
import secrets

from tests.support.endpoint import Reply


def _halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def thinking(text, signature="c2lnbmVk"):
    return {"type": "thinking", "thinking": text, "signature": signature}


def text_block(text):
    return {"type": "text", "text": text}


def tool_use(name="bash", **given):
    return {"type": "tool_use", "id": f"toolu_{secrets.token_hex(12)}", "name": name, "input": given}


def _block_events(index, block):
    kind = block["type"]
    if kind == "tool_use":
        opening = block | {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in _halves(json.dumps(block["input"]))]
    elif kind in ("text", "thinking"):
        opening = {key: value if key == "type" else "" for key, value in block.items()}
        deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _halves(block[kind])]
        deltas += [{"type": "signature_delta", "signature": block["signature"]}] if kind == "thinking" else []
    else:
        opening, deltas = block, []
    yield {"type": "content_block_start", "index": index, "content_block": opening}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


def message(*blocks, stop=None, prompt=100, read=0, written=0):
    """A Messages stream. `prompt` counts only the tokens that were neither read from the cache nor written to it."""
    usage = {"input_tokens": prompt, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    start = {"id": f"msg_{secrets.token_hex(12)}", "type": "message", "role": "assistant", "model": "scripted-1"}
    stop = stop or ("tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn")
    return Reply(
        [
            {"type": "message_start", "message": start | {"content": [], "usage": usage | {"output_tokens": 1}}},
            *(event for index, block in enumerate(blocks) for event in _block_events(index, block)),
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 10}},
            {"type": "message_stop"},
        ]
    )


def messages_error(kind, text, status=None):
    """An error with this status, or without one, the event that reports it inside a stream."""
    body = {"type": "error", "error": {"type": kind, "message": text}}
    return Reply([json.dumps(body).encode()], status, {"Content-Type": "application/json"}) if status else body


def _item(kind, **fields):
    return {"type": kind, "id": f"item_{secrets.token_hex(8)}", **fields}


def reasoning_item(text):
    return _item("reasoning", summary=[{"type": "summary_text", "text": text}], encrypted_content="c2VjcmV0")


def text_item(text):
    return _item("message", role="assistant", content=[{"type": "output_text", "text": text, "annotations": []}])


def function_call(name, namespace=None, **given):
    call = _item("function_call", call_id=f"call_{secrets.token_hex(12)}", name=name, arguments=json.dumps(given))
    return call | ({"namespace": namespace} if namespace else {})


def custom_call(name, text):
    return _item("custom_tool_call", call_id=f"call_{secrets.token_hex(12)}", name=name, input=text)


def _item_events(item):
    kind = item["type"]
    if kind == "reasoning":
        yield "output_item.added", {"item": item | {"summary": []}}
        yield "reasoning_summary_part.added", {"summary_index": 0, "part": item["summary"][0] | {"text": ""}}
        for piece in _halves(item["summary"][0]["text"]):
            yield "reasoning_summary_text.delta", {"summary_index": 0, "delta": piece}
    elif kind == "message":
        yield "output_item.added", {"item": item | {"content": []}}
        yield "content_part.added", {"content_index": 0, "part": item["content"][0] | {"text": ""}}
        for piece in _halves(item["content"][0]["text"]):
            yield "output_text.delta", {"content_index": 0, "delta": piece}
    elif kind == "function_call":
        yield "output_item.added", {"item": item | {"arguments": ""}}
        yield from (("function_call_arguments.delta", {"delta": piece}) for piece in _halves(item["arguments"]))
    yield "output_item.done", {"item": item}


def response(*items, prompt=100):
    """A Responses stream."""
    head = {"id": f"resp_{secrets.token_hex(12)}", "object": "response", "model": "scripted-1"}
    usage = {"input_tokens": prompt, "output_tokens": 10, "total_tokens": prompt + 10}
    events = (
        {"type": f"response.{name}", "item_id": item["id"], "output_index": index, **fields}
        for index, item in enumerate(items)
        for name, fields in _item_events(item)
    )
    completed = {"type": "response.completed", "response": head | {"output": list(items), "usage": usage}}
    return Reply([{"type": "response.created", "response": head | {"output": []}}, *events, completed])


def pausing(reply, gate, before):
    """The same reply, which waits for `gate` before the first event that has the text `before`."""
    at = next(place for place, chunk in enumerate(reply.chunks) if before in str(chunk))
    return Reply([*reply.chunks[:at], gate, *reply.chunks[at:]])
