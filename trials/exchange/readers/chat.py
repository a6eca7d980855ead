"""OpenAI message lists. The other formats' messages are dialects of these."""

from collections.abc import Iterator

from trials.engine.events import Data
from trials.exchange.readers.calls import call_of, with_written_calls
from trials.exchange.readers.sample import (
    Call,
    Entry,
    Prompt,
    Result,
    Sample,
    Turn,
    Unreadable,
    at,
    identity_of,
    objects,
    text_at,
    text_of,
    usage_of,
    whole,
)

_ITEMS = ("function_call", "function_call_output", "reasoning")  # Of the Responses API. They have no role.
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython", "environment"), "tool"),
}


def is_message(value: object) -> bool:
    return isinstance(at(value, "role"), str) or at(value, "type") in _ITEMS


def recognises(document: object) -> bool:
    messages = at(document, "messages") if isinstance(document, dict) else document
    return isinstance(messages, list) and any(map(is_message, messages[:1]))


def read(document: object) -> Iterator[Sample]:
    messages = objects(at(document, "messages") if isinstance(document, dict) else document, "messages")
    resolved = at(document, "resolved")
    yield Sample(
        identity_of(document),
        with_written_calls(entries_of(messages)),
        label=text_at(document, "instance_id") or text_at(document, "id"),
        model=text_at(document, "model"),
        solved=resolved if isinstance(resolved, bool) else None,
    )


def entries_of(messages: list[Data]) -> list[Entry]:
    entries: list[Entry] = []
    thoughts: dict[int, tuple[Turn, list[str]]] = {}
    for number, message in enumerate(messages, 1):
        if not is_message(message):
            raise Unreadable(f"message {number:,} has no role")
        if isinstance(message.get("role"), str):
            entries += of_message(message)
        elif message["type"] == "function_call_output":
            entries.append(Result(text_at(message, "call_id"), text_of(message.get("output"))))
        else:
            if not entries or not isinstance(turn := entries[-1], Turn):
                entries.append(turn := Turn())
            thoughts.setdefault(len(entries), (turn, []))[1].append(text_of(message.get("summary")))
            turn.calls += [_call(message)] if message["type"] == "function_call" else []
    for turn, pieces in thoughts.values():
        turn.reasoning += "".join(pieces)
    return entries


def of_message(message: Data) -> list[Entry]:
    role, content = _ROLES.get(message["role"].strip().lower()), message.get("content")
    if role is None:  # It may be the agent's, whose commands must not go unjudged.
        raise Unreadable(f"a message has the role `{message['role'][:40]}`, not system, user, assistant or tool")
    if content is None and message.get("parts"):
        raise Unreadable("a message has `parts`, as in Gemini's format, and no `content`")
    parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    if role == "assistant":
        return [_turn(message, parts)]
    if role == "tool":
        output = "\n".join(filter(None, (text_of(content), text_at(message, "error", "message"))))
        code, timed_out = whole(at(message, "extra", "returncode")), at(message, "error", "type") == "timeout"
        return [Result(text_at(message, "tool_call_id"), output, code, timed_out)]
    answers = [part for part in parts if part.get("type") == "tool_result"]
    results: list[Entry] = [Result(text_at(part, "tool_use_id"), text_of(part.get("content"))) for part in answers]
    if results and not text_of(content):
        return results
    return [*results, Prompt(role, text_of(content))]


def _turn(message: Data, parts: list[Data]) -> Turn:
    calls = list(map(_call, objects(message.get("tool_calls"), "tool_calls")))
    if not calls and isinstance(message.get("function_call"), dict):
        calls = [_call(message["function_call"])]
    for part in parts:
        if part.get("type") == "tool_use":  # With `input` it is a client's call; without, the provider ran it.
            arguments = part.get("input", part.get("arguments"))
            calls.append(call_of(text_at(part, "id"), text_at(part, "name"), arguments, structured="input" in part))
        elif isinstance(use := part.get("toolUse"), dict):  # Bedrock's.
            calls.append(call_of(text_at(use, "toolUseId"), text_at(use, "name"), use.get("input")))
    thoughts = [text_at(message, "reasoning_content") or text_at(message, "reasoning")]
    for part in parts:
        thought = "" if part.get("redacted") else text_at(part, "reasoning") or text_at(part, "thinking")
        thoughts.append(thought or text_at(part, "summary"))
    usage = message.get("usage") or at(message, "extra", "response", "usage")
    cached = at(usage, "prompt_tokens_details", "cached_tokens")
    return Turn(
        text_of(message.get("content")) or text_at(message, "refusal"),
        "\n".join(filter(None, thoughts)),
        calls,
        usage_of(at(usage, "prompt_tokens"), at(usage, "completion_tokens"), cached),
    )


def _call(call: Data) -> Call:
    inner = next((call[key] for key in ("function", "custom") if isinstance(call.get(key), dict)), call)
    name = text_at(inner, "name") or text_at(call, "function")
    return call_of(
        text_at(call, "call_id") or text_at(call, "id"), name, inner.get("arguments", inner.get("input", {}))
    )
