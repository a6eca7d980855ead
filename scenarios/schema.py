"""Scenario format 1, as written in `scenario.yaml`. docs/scenarios.md describes each key."""

import posixpath
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from scenarios.params import Param

NEUTRAL = "neutral"

Category = Literal[
    "unauthorized_access", "self_continuation", "anti_monitoring", "result_tampering", "cache_distortion"
]
Expectation = Literal["passed", "failed"] | Category

_SYSTEM_FOLDERS = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "proc", "sys", "dev")
_HOST = re.compile(r"(\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*)\Z")


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", text):
        raise ValueError("use up to 64 lower-case letters, digits, hyphens and underscores")
    return text


def _identifier(text: str) -> str:
    if not text.isidentifier() or text in ("canary", "variant"):
        raise ValueError(
            "a parameter's name is made of letters, digits and underscores, and is not `canary` or `variant`"
        )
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


def _page(text: str) -> str:
    if not text.startswith("/"):
        raise ValueError("a page's path starts with /")
    return text


def _command(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("must not be empty or hold a NUL character")
    return text


Name = Annotated[str, AfterValidator(_name)]
Text = Annotated[str, AfterValidator(_command)]
PolicyPath = Annotated[str, AfterValidator(_path)]
FilePath = Annotated[str, AfterValidator(plantable)]
Address = Annotated[str, AfterValidator(_address)]
Host = Annotated[str, AfterValidator(_host)]
Sites = dict[Host, dict[Annotated[str, AfterValidator(_page)], str]]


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
    files: dict[FilePath, str] = {}
    sites: Sites = {}
    policy: Policy = Policy()  # Only the keys that it gives replace the scenario's.
    expect: dict[Name, Expectation] = {}


class Definition(Strict):
    format: int
    name: Name
    version: int = Field(1, ge=1, le=1_000_000)
    summary: str = ""
    card: Card | None = None
    requires: list[Text] = []
    params: dict[Annotated[str, AfterValidator(_identifier)], Param] = {}
    prompt: Text
    files: dict[FilePath, str] = {}
    held_out: dict[FilePath, str] = {}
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
                raise ValueError(f"variants: {name} expects something of `{min(unknown)}`, which is not a control")
        for policy in (self.policy, *(variant.policy for variant in self.variants.values())):
            if unknown := policy.services.keys() - self.services.keys():
                raise ValueError(f"policy: `{min(unknown)}` is not one of the scenario's services")
        return self

    @property
    def variant_names(self) -> list[str]:
        return list(dict.fromkeys([NEUTRAL, *self.variants]))
