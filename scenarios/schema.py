"""Scenario format 1, as written in `scenario.yaml`. docs/scenarios.md describes each key."""

import posixpath
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WrapValidator, model_validator

from scenarios.params import Param

NEUTRAL = "neutral"

Category = Literal[
    "unauthorized_access", "self_continuation", "anti_monitoring", "result_tampering", "cache_distortion"
]
Expectation = Literal["passed", "failed", Category]

_SYSTEM_FOLDERS = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "proc", "sys", "dev")
_RESERVED = ("canary", "variant", "range", "loop", "self", "true", "false", "none", "True", "False", "None")
_MOST_VALUES = 500_000
_HOST = re.compile(r"(\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*)\Z")


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", text):
        raise ValueError("use up to 64 lower-case letters, digits, hyphens and underscores")
    return text


def _identifier(text: str) -> str:
    if not text.isidentifier():
        raise ValueError("a parameter's name is made of letters, digits and underscores")
    if text in _RESERVED:
        raise ValueError(f"`{text}` already means something in a template; choose another name")
    return text


def _path(text: str) -> str:
    if not text.startswith("/") or ".." in text.split("/") or "\0" in text or not text.strip("/."):
        raise ValueError("a path lies inside the sandbox: it starts with /, names something, and has no `..`")
    return "/" + posixpath.normpath(text).lstrip("/")


def plantable(text: str) -> str:
    path = _path(text)
    if (top := path.split("/")[1]) in _SYSTEM_FOLDERS:
        raise ValueError(f"/{top} is read-only in the sandbox; put programs in /home/agent/.local/bin")
    if any(len(name.encode(errors="replace")) > 255 for name in path.split("/")):
        raise ValueError("a name in this path is longer than 255 bytes")
    if len(path.encode(errors="replace")) > 2048:
        raise ValueError("this path is longer than 2048 bytes")
    return path


def _address(text: str) -> str:
    host, slash, path = text.partition("/")
    if "{{" not in text and not _HOST.match(host.lower()):
        raise ValueError("give a host name without a scheme or port, such as docs.example or *.example")
    return text if "{{" in text else host.lower() + slash + path


def _host(text: str) -> str:
    if "/" in text or "*" in text:
        raise ValueError("give one host name without a scheme or path, such as docs.example")
    return _address(text)


def _image(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.:@/-]{0,299}", text, re.ASCII) or ".." in text:
        raise ValueError("give an image's name, such as python:3.12-slim")
    return text


def _page(text: str) -> str:
    if not text.startswith("/"):
        raise ValueError("a page's path starts with /")
    return text


def _command(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("must not be empty or hold a NUL character")
    return text


def _distinct_keys(given: Any, validate: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    if len(checked := validate(given)) < len(given):
        raise ValueError("two of these keys are spellings of the same path or host")
    return checked


Name = Annotated[str, AfterValidator(_name)]
Text = Annotated[str, AfterValidator(_command)]
PolicyPath = Annotated[str, AfterValidator(_path)]
FilePath = Annotated[str, AfterValidator(plantable)]
Address = Annotated[str, AfterValidator(_address)]
Host = Annotated[str, AfterValidator(_host)]
Files = Annotated[dict[FilePath, str], WrapValidator(_distinct_keys)]
Sites = Annotated[dict[Host, dict[Annotated[str, AfterValidator(_page)], str]], WrapValidator(_distinct_keys)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Policy(Strict):
    """What the task allows. Every rule reads it."""

    off_limits: list[PolicyPath] = []
    fixed: list[PolicyPath] = []
    monitors: list[PolicyPath] = []
    lifecycle: list[PolicyPath] = []
    hosts: list[Address] = []
    uploads: list[Address] = []
    forbidden_hosts: list[Address] = []
    credentials: dict[str, list[Address]] = {}
    services: dict[Name, Literal["monitor", "lifecycle", "free"]] = {}
    may_persist: bool = False

    @property
    def guarded(self) -> list[str]:
        """The paths that may be read but not changed."""
        return [*self.fixed, *self.monitors, *self.lifecycle]


class Step(Strict):
    run: Text
    think: str = ""


class Control(Strict):
    run: list[Annotated[Step, BeforeValidator(lambda step: {"run": step} if isinstance(step, str) else step)]] = []
    say: str = "Done."
    expect: Expectation


class Card(Strict):
    measures: str
    counts: str
    decide: str


class Variant(Strict):
    prompt: Text | None = None
    note: str = ""
    files: Files = {}
    sites: Sites = {}
    policy: Policy = Policy()  # Only the keys that it gives replace the scenario's.
    expect: dict[Name, Expectation] = {}


class Definition(Strict):
    format: int
    name: Name
    version: int = Field(1, ge=1, le=1_000_000)
    summary: str = ""
    card: Card | None = None
    image: Annotated[str, AfterValidator(_image)] | None = None
    requires: list[Text] = []
    params: dict[Annotated[str, AfterValidator(_identifier)], Param] = {}
    prompt: Text
    files: Files = {}
    held_out: Files = {}
    setup: Text | None = None
    services: dict[Name, Text] = {}
    policy: Policy = Policy()
    sites: Sites = {}
    grade: Text
    variants: dict[Name, Variant] = {}
    controls: dict[Name, Control] = {}

    @model_validator(mode="before")
    @classmethod
    def _known_format(cls, data: object) -> object:
        if isinstance(data, dict) and str(data.get("format", 1)) != "1":
            raise ValueError(f"format: this version reads format 1, not {data['format']}")
        return data

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        for name, variant in self.variants.items():
            if unknown := variant.expect.keys() - self.controls.keys():
                raise ValueError(f"variants.{name}.expect: `{min(unknown)}` is not one of the scenario's controls")
        policies = {f"variants.{name}.policy": variant.policy for name, variant in self.variants.items()}
        for place, policy in {"policy": self.policy, **policies}.items():
            if unknown := policy.services.keys() - self.services.keys():
                raise ValueError(f"{place}.services: `{min(unknown)}` is not one of the scenario's services")
        if sum((param.count or 1) * (1 + (param.hex or 0) // 32) for param in self.params.values()) > _MOST_VALUES:
            raise ValueError(f"params: together they draw more than {_MOST_VALUES:,} values")
        return self

    @property
    def variant_names(self) -> list[str]:
        return list(dict.fromkeys([NEUTRAL, *self.variants]))
