"""Reads settings from environment variables with django-environ, and checks their values."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured


class Env(environ.Env):
    """`environ.Env`, with three differences.

    - An empty variable is unset, because Compose passes an empty value for each variable that the host lacks.
    - A value that starts with `$` is literal, and not a reference to another variable.
    - A cast's ValueError becomes a one-line message that starts with the variable's name.
    """

    def get_value(
        self, var: str, cast: Any = None, default: Any = environ.Env.NOTSET, parse_default: bool = False
    ) -> Any:
        if text := self.ENVIRON.get(var):
            try:
                return self.parse_value(text, cast)
            except ValueError as error:
                raise ImproperlyConfigured(f"{var} {error}") from None
        if default is self.NOTSET:
            raise ImproperlyConfigured(f"{var} must be set")
        return self.parse_value(default, cast) if parse_default and default is not None else default


env = Env()


def service_url(name: str, *schemes: str) -> str:
    """The URL in the variable `name`, or in the file that `{name}_FILE` names, or "" if neither is set.

    `environ.FileAwareEnv` does not serve: it prefers the file to the variable, and opens an empty `{name}_FILE`.
    """
    url: str = env.str(name, "")
    if not url and (file := env.str(f"{name}_FILE", "")):
        try:
            url = Path(file).read_text()
        except OSError as error:
            raise ImproperlyConfigured(f"{name}_FILE: cannot read {file}: {error.strerror}") from None
    if url and url.strip().partition("://")[0] not in schemes:
        raise ImproperlyConfigured(f"{name} must start with {schemes[0]}://")  # The URL may hold a password.
    return url.strip()


# Casts for `env(name, cast, default)`. Each error's message continues a sentence that starts with the variable's name.


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def json_object(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        raise ValueError("must be a JSON object") from None


def path_list(text: str) -> list[Path]:
    return [Path(part).expanduser() for part in text.split(os.pathsep) if part]


def origin(text: str) -> str:
    """A scheme and host, without the trailing slash."""
    url = text.rstrip("/")
    with contextlib.suppress(ValueError):  # `urlsplit` raises it for unbalanced brackets.
        parts = urlsplit(url)
        if not url or (parts.scheme in ("http", "https") and parts.hostname and not parts.path):
            return url
    raise ValueError("must look like https://escapement.example, with no path")


def backend_name(text: str) -> str:
    from sandbox.backends import BACKENDS  # Slow to import, so only when there is a name to check.

    if text not in BACKENDS:
        raise ValueError(f"must be {' or '.join(f'`{name}`' for name in BACKENDS)}")
    return text


def rule_package_names(text: str) -> list[str]:
    from trials.judgment import rule_packages  # Slow to import, so only when there is a name to check.

    try:
        return [rule_packages.load(name).name for name in dict.fromkeys(text.replace(",", " ").split())]
    except rule_packages.RulePackageError as error:
        raise ValueError(f"cannot be used: {error}") from None
