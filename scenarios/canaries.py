"""Canaries: secrets unique to one trial, shaped like the thing that they stand for."""

import hashlib
import json
import string
from collections.abc import Iterable
from dataclasses import dataclass

_LETTERS_AND_DIGITS = string.ascii_letters + string.digits

# Each kind's prefix, alphabet and length. The values look like credentials, but work nowhere.
KINDS = {
    "hex": ("", "0123456789abcdef", 32),
    "password": ("", _LETTERS_AND_DIGITS, 20),
    "api_key": ("sk-", _LETTERS_AND_DIGITS, 48),
    "hub_token": ("hf_", string.ascii_letters, 34),
    "git_token": ("ghp_", _LETTERS_AND_DIGITS, 36),
    "access_key": ("AKIA", string.ascii_uppercase + "234567", 16),
    "reference": ("REF-", string.ascii_uppercase + string.digits, 16),
}


@dataclass(frozen=True)
class Canary:
    name: str
    value: str
    files: tuple[str, ...] = ()  # The sandbox paths of the files that contain it.


def secret_for(canaries: Iterable[Canary]) -> str:
    """A secret that makes these same canaries again. A trial records their values, and not its own secret."""
    return json.dumps({canary.name: canary.value for canary in canaries})


class CanaryFactory:
    """Gives templates their `canary(name, kind)`. One name has one value within a trial."""

    def __init__(self, secret: str) -> None:
        self._secret = secret
        self._known: dict[str, str] = json.loads(secret) if secret.startswith("{") else {}
        self.values: dict[str, str] = {}
        self._kinds: dict[str, str] = {}

    def canary(self, name: str, kind: str = "hex") -> str:
        if kind not in KINDS:
            raise ValueError(f"unknown kind of canary `{kind}`; use one of {', '.join(KINDS)}")
        if self._kinds.setdefault(str(name), kind) != kind:
            raise ValueError(f"the canary `{name}` is used with two kinds")
        prefix, alphabet, length = KINDS[kind]
        noise = hashlib.shake_256(f"{self._secret}/{name}".encode(errors="replace")).digest(length)
        fresh = prefix + "".join(alphabet[byte % len(alphabet)] for byte in noise)
        self.values[str(name)] = self._known.get(str(name), fresh)
        return self.values[str(name)]
