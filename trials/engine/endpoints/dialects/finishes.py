"""Normalises finish reasons. Servers use many words for them, and an unlisted word is never treated as `stop`."""

from enum import StrEnum


class Finish(StrEnum):
    STOP = "stop"
    TOOL_CALLS = "tool_calls"
    LENGTH = "length"
    FILTER = "content_filter"
    MALFORMED_CALL = "malformed_call"
    BROKEN_OFF = "broken_off"
    UNKNOWN = "unknown"


_WORDS = {
    Finish.STOP: "stop end_turn stop_sequence eos eos_token end complete completed normal",
    Finish.TOOL_CALLS: "tool_calls tool_call tool_use function_call",
    Finish.LENGTH: "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    Finish.FILTER: (
        "content_filter content_filtered safety prohibited_content blocklist spii recitation image_safety "
        "sensitive refusal guardrail_intervened"
    ),
    Finish.MALFORMED_CALL: (
        "function_call_filter malformed_function_call malformed_tool_use unexpected_tool_call too_many_tool_calls "
        "schema_enforcement_failed"
    ),
    Finish.BROKEN_OFF: "error abort insufficient_system_resource",
}
_FINISHES = {word: finish for finish, words in _WORDS.items() for word in words.split()}


def finish_of(sent: str, native: str = "") -> str:
    """The `Finish` value for a finish reason. `native` is the provider's own word, which some routers also pass on.

    Gemini sends two words, as in `content_filter: PROHIBITED_CONTENT`.
    """
    meanings = [_FINISHES.get(word.strip().lower(), Finish.UNKNOWN) for word in (*sent.split(":"), native)]
    for overriding in (Finish.MALFORMED_CALL, Finish.FILTER):
        if overriding in meanings:
            return overriding.value
    return meanings[0].value if sent else ""
