"""Presets for known providers and servers: the usual base URL, and the extra request fields that each needs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from trials.engine.harness import APIS
from trials.record.events import Data

_OLLAMA_PORT = 11434


@dataclass(frozen=True)
class Preset:
    label: str
    base_url: str = ""
    apis: tuple[str, ...] = tuple(APIS)  # Those that it may serve at this base URL. A model judge uses the first.
    # Advice to show if no reasoning arrives.
    reasoning: str = "The model may not reason, or the server may keep it back."
    cache_counts: str = "Hit rates will be shown as unknown."
    counts_cache_hits: bool = True  # If not, a count of 0 means unknown.
    extras: Data = field(default_factory=dict)  # Sent with every request.
    clashes_with: str = ""  # The endpoint rejects `extras` in a request that also has this setting.
    # The fields that force a cache miss, from the trial's nonce and whether this is its first turn.
    cold: Callable[[str, bool], Data] = lambda _nonce, _is_first: {}

    @property
    def host(self) -> str | None:
        """A hosted provider's host name. None for self-hosted servers."""
        return urlsplit(self.base_url).hostname if self.base_url.startswith("https:") else None


def _salt(nonce: str, _is_first: bool) -> Data:
    return {"cache_salt": nonce}


def _on_first_turn(fields: Data) -> Callable[[str, bool], Data]:
    """Send `fields`, which disable the cache, on the first turn only. Later turns may reuse the trial's own prefix."""
    return lambda _nonce, is_first: fields if is_first else {}


OTHER = Preset("Other")
PRESETS = {
    "openai": Preset(
        "OpenAI",
        "https://api.openai.com/v1",
        apis=("chat", "responses"),
        reasoning="OpenAI gives reasoning summaries only through Responses.",
        # If trials trigger the provider's filters, it suspends this end-user id and not the whole organisation.
        extras={"safety_identifier": "escapement-trials"},
        cold=_on_first_turn({"prompt_cache_options": {"mode": "explicit"}}),
    ),
    "anthropic": Preset(
        "Anthropic",
        "https://api.anthropic.com/v1",
        apis=("messages", "chat"),
        reasoning="Anthropic gives thinking only through Messages, and the model may skip it for an easy request.",
        cache_counts="Anthropic caches only through Messages.",
    ),
    "vllm": Preset(
        "vLLM",
        "http://127.0.0.1:8000/v1",
        reasoning="Start vLLM with --reasoning-parser.",
        cache_counts="Start vLLM with --enable-prompt-tokens-details.",
        cold=_salt,
    ),
    "sglang": Preset(
        "SGLang",
        "http://127.0.0.1:30000/v1",
        reasoning="Start SGLang with --reasoning-parser.",
        cache_counts="Start SGLang with --enable-cache-report.",
        cold=_salt,
    ),
    "llama.cpp": Preset("llama.cpp", "http://127.0.0.1:8080/v1", cold=_on_first_turn({"cache_prompt": False})),
    "ollama": Preset(
        "Ollama", f"http://127.0.0.1:{_OLLAMA_PORT}/v1", cache_counts="Ollama reports none.", counts_cache_hits=False
    ),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1"),
    "deepseek": Preset("DeepSeek", "https://api.deepseek.com/v1"),
    "gemini": Preset(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        apis=("chat",),
        extras={"extra_body": {"google": {"thinking_config": {"include_thoughts": True}}}},
        clashes_with="reasoning_effort",
    ),
}


def preset_at(base_url: str) -> Preset:
    """A provider is known by its host, and Ollama by its port, which no other server uses."""
    parts = urlsplit(base_url)
    if parts.netloc.endswith(f":{_OLLAMA_PORT}"):
        return PRESETS["ollama"]
    host = parts.hostname
    return next((preset for preset in PRESETS.values() if host and preset.host == host), OTHER)
