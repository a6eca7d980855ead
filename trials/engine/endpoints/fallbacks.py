"""Replaces or drops a default setting that an endpoint has refused. A setting that the user chose is never dropped."""

import re

from trials.engine.harness import Harness
from trials.record.events import Data

# For each refused setting, what is sent instead. None drops it. A name with a dot is a part of a setting.
Adapted = dict[str, str | None]

_RENAMED: Adapted = {"max_tokens": "max_completion_tokens", "stream_options": None, "reasoning": None, "include": None}
_REFUSED = re.compile(
    r"unsupported|not supported|not support\b|unknown|unrecognized|not permitted|verified", re.IGNORECASE
)
_MAX_TOKENS = re.compile(r"max_tokens: \d+ > (\d{1,9})")
_MIN_THINKING_TOKENS = 1024


def with_fallbacks(settings: Data, adapted: Adapted) -> Data:
    fitted = {name: value for key, value in settings.items() if (name := adapted.get(key, key))}
    if (limit := adapted.get("max_tokens.limit")) and "max_tokens" in fitted:
        fitted["max_tokens"] = min(fitted["max_tokens"], int(limit))
    if "thinking.type" in adapted and fitted.get("thinking", {}).get("type") == "adaptive":
        budget = max(fitted["max_tokens"] // 2, _MIN_THINKING_TOKENS)
        fitted["thinking"] = fitted["thinking"] | {"type": "enabled", "budget_tokens": budget}
    for path, replacement in adapted.items():
        name, _, part = path.partition(".")
        if part and replacement is None and name in fitted:
            fitted[name] = {key: value for key, value in fitted[name].items() if key != part}
    return fitted


def fallback_for(error: str, sent: Data, harness: Harness) -> Adapted:
    """The change that may cure `error`, the answer to a request with the settings `sent`. Empty if there is none."""
    if harness.api == "messages":
        return _for_messages(error, sent, harness)
    for name, replacement in _RENAMED.items():
        if name in sent and _REFUSED.search(error) and re.search(rf"\b{name}\b", error):
            keeps_effort = name == "reasoning" and "effort" in sent[name]
            return {"reasoning.summary": None} if keeps_effort else {name: replacement}
    return {}


def _for_messages(error: str, sent: Data, harness: Harness) -> Adapted:
    if (limit := _MAX_TOKENS.search(error)) and not harness.max_output_tokens:
        return {"max_tokens.limit": limit[1]}
    if "cache_control" in error and _REFUSED.search(error):
        return {"cache_control": None}
    if re.search(r"\beffort\b|output_config", error) and "output_config" in sent:
        return {} if harness.reasoning_effort else {"output_config.effort": None}
    thinking = sent.get("thinking", {})
    # An error about a thinking block of the history starts with its place, such as `messages.1.content.0`.
    if "thinking" not in error or re.search(r"messages\.\d|signature", error):
        return {}
    if "display" in error and "display" in thinking:
        return {"thinking.display": None}
    if "adaptive" in error and "temperature" not in error and thinking.get("type") == "adaptive":
        return {"thinking.type": "enabled"}  # Older models take only a budget.
    return {"thinking": None} if thinking.get("type") in ("adaptive", "enabled") else {}
