"""A model's address (base URL, model name and key), and the clean-up of what users type for it."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit

from trials.engine.endpoints.presets import PRESETS, Preset, preset_at

_MIN_REAL_KEY_LENGTH = 8  # A shorter key, such as the placeholder `x`, is redacted only as a whole word.


@dataclass(frozen=True)
class Address:
    base_url: str
    model: str
    key: str = field(default="", repr=False)
    kind: str = ""  # The name of a preset.

    @cached_property
    def preset(self) -> Preset:
        return PRESETS.get(self.kind) or preset_at(self.base_url)

    def redact(self, message: str) -> str:
        """Redact the key, model name and host from an error. Events must not hold a key or name the checkpoint."""
        if len(self.key) >= _MIN_REAL_KEY_LENGTH:
            message = message.replace(self.key, "[key]")
        message = re.sub(r"(?<![\w-])[\w-]+\*{3,}[\w-]*", "[key]", message)  # Providers quote a key's two ends.
        host = urlsplit(self.base_url).hostname
        for private, label in ((self.key, "[key]"), (self.model, "[model]"), (host, "[host]")):
            if private:
                message = re.sub(rf"(?<!\w){re.escape(private)}(?!\w)", label, message, flags=re.IGNORECASE)
        return message


def clean_base_url(typed: str) -> str:
    """Normalise a pasted base URL. Raises ValueError, with advice, if it cannot be used."""
    url = typed.strip().strip("\"'<>").strip()
    url = re.sub(r"(/(chat/completions|completions|responses|messages|models))?/*\Z", "", url, count=1)
    if " " in url or not url.isprintable():
        raise ValueError("the address has a space or an unseen character inside it; type it again")
    if url and "://" not in url:
        raise ValueError(f"start the address with http:// or https://, as in http://{url[:80]}")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("give an address such as http://127.0.0.1:8080/v1")
    if "api-version=" in parts.query.lower() or "/openai/deployments/" in parts.path:
        raise ValueError(f"for Azure, use {parts.scheme}://{parts.hostname}/openai/v1, which needs no api-version")
    if "?" in url or "#" in url:
        raise ValueError("leave the part from ? or # on out of the address")
    if parts.username or parts.password:
        raise ValueError("leave the user name and password out of the address, and give the key by itself")
    known = preset.base_url if (preset := preset_at(url)).host else ""
    is_unfinished = known and (f"{known}/".startswith(f"{url}/") or url == f"https://{parts.hostname}/v1")
    return known if is_unfinished else url


def with_version(base_url: str) -> str | None:
    """The URL with /v1 added, to try if the server has nothing at `base_url`. None if it has a version already."""
    return None if re.search(r"/v\d\w*(/|\Z)", urlsplit(base_url).path) else f"{base_url}/v1"


def clean_key(typed: str) -> str:
    key = typed.strip()
    if not re.fullmatch(r"[ -~]*", key):
        raise ValueError("the key holds a line break or a character that is not ASCII; copy it again")
    return key
