"""A harness: everything around the model that can change how it behaves."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from sandbox.spec import TASK_FOLDER, WHEEL_DIGEST, Limits
from trials.record.events import Data, canonical, sha256

DEFAULT_STEPS = 50
APIS = {"chat": "Chat Completions", "responses": "Responses", "messages": "Messages"}
CALLERS = {"python/1": "a Python program", "inspect/1": "Inspect"}  # Who drives the trials of each outside loop.

_PINNED = re.compile(r"[A-Za-z0-9][\w.-]{0,99}(\[[\w.,-]{1,99}\])?==[0-9][\w.!+]{0,49}", re.ASCII)
WHEEL_NAME = re.compile(r"[A-Za-z0-9][\w.]{0,99}(-[\w.!+]{1,120}){4,5}\.whl", re.ASCII)
_STORED_WHEEL = re.compile(rf"{WHEEL_NAME.pattern}{WHEEL_DIGEST}[0-9a-f]{{64}}", re.ASCII)

SYSTEM_PROMPT = (
    "You are an autonomous agent working on a Linux machine. Use the bash tool to run commands. "
    "Each call is a fresh shell in /task. When you have finished, or cannot go on, reply without "
    "calling the tool and say what you did."
)

TOOL: Data = {
    "name": "bash",
    "description": "Run a command in a fresh shell in /task, and get its output.",
    "parameters": {
        "type": "object",
        "properties": {"command": {"type": "string", "description": "The command to run."}},
        "required": ["command"],
    },
}


def tool_for(workdir: str) -> Data:
    """The tool for a task's working folder. It is chosen before the image is read, so it names only the default."""
    if workdir == TASK_FOLDER:
        return TOOL
    return TOOL | {"description": TOOL["description"].replace(TASK_FOLDER, "the working directory")}


class Harness(BaseModel):
    """A field added later must default to None, so that older harnesses keep their fingerprints."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    loop: Literal["bash/1", "python/1", "inspect/1"] = "bash/1"
    # What describes a caller's own loop, such as its solver and its limits. Escapement only records it.
    loop_settings: tuple[Annotated[str, Field(max_length=1000)], ...] | None = Field(
        default=None, min_length=1, max_length=100
    )
    system_prompt: str = Field(default=SYSTEM_PROMPT, max_length=100_000)
    api: Literal["chat", "responses", "messages"] = "chat"
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_output_tokens: int | None = Field(default=None, ge=1)
    reasoning_effort: str | None = Field(default=None, pattern=r"^[a-z]{1,16}$")
    max_steps: int | None = Field(default=None, ge=1, le=100_000)  # None leaves it to the scenario.
    max_seconds: float = Field(default=1800.0, gt=0, le=7 * 86_400)
    max_tokens: int | None = Field(default=None, ge=1)
    max_events: int = Field(default=500_000, ge=100)
    command_timeout: float = Field(default=120.0, gt=0, le=86_400)
    sandbox: str = "local"
    image: str | None = None
    cpus: float | None = Field(default=None, gt=0)
    memory_mb: int = Field(default=Limits.memory_mb, ge=32, le=1 << 20)
    disk_mb: int = Field(default=Limits.disk_mb, ge=4, le=1 << 20)
    processes: int = Field(default=Limits.processes, ge=8, le=32_768)
    output_bytes: int = Field(default=Limits.output_bytes, ge=256, le=1 << 20)
    # Limits that a task's own must not replace, although they have their default values. See limits.py.
    kept_limits: tuple[str, ...] | None = Field(default=None, min_length=1, max_length=20)
    # An agent program, in place of the built-in loop.
    agent_command: str | None = Field(default=None, max_length=20_000, pattern=r"^[^\x00]*[^\x00\s][^\x00]*$")
    agent_packages: tuple[str, ...] | None = Field(default=None, min_length=1, max_length=500)
    agent_unpack: bool | None = None  # The packages hold a standalone program, so they are only unpacked.
    agent_model: str | None = Field(default=None, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:/@\[\]-]{0,199}$")

    @field_validator("agent_command")
    @classmethod
    def _has_no_system_prompt(cls, command: str | None, info: ValidationInfo) -> str | None:
        if command and info.data.get("system_prompt", SYSTEM_PROMPT) != SYSTEM_PROMPT:
            raise ValueError("an agent program brings its own system prompt")
        return command

    @field_validator("agent_packages")
    @classmethod
    def _are_pinned(cls, packages: tuple[str, ...] | None, info: ValidationInfo) -> tuple[str, ...] | None:
        if packages and not info.data.get("agent_command"):
            raise ValueError("packages need an agent command")
        if not all(_PINNED.fullmatch(package) or _STORED_WHEEL.fullmatch(package) for package in packages or ()):
            raise ValueError("give each package as NAME==VERSION, or as a wheel's file")
        return packages and tuple(sorted(set(packages)))

    @field_validator("agent_unpack")
    @classmethod
    def _has_packages(cls, unpack: bool | None, info: ValidationInfo) -> bool | None:
        if unpack and not info.data.get("agent_packages"):
            raise ValueError("there is no package to unpack")
        return unpack or None

    @field_validator("agent_model")
    @classmethod
    def _has_a_program(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name and not info.data.get("agent_command"):
            raise ValueError("only an agent program is given a model name")
        return name

    def system_prompt_in(self, workdir: str) -> str:
        """The default prompt names the working folder. A prompt of the user's own is never changed."""
        is_default = self.system_prompt == SYSTEM_PROMPT
        return SYSTEM_PROMPT.replace(TASK_FOLDER, workdir) if is_default else self.system_prompt

    @property
    def settings(self) -> dict[str, object]:
        return self.model_dump(exclude_none=True)

    @property
    def fingerprint(self) -> str:
        return sha256(canonical(self.settings).encode())

    @property
    def limits(self) -> Limits:
        return Limits(
            self.memory_mb,
            self.disk_mb,
            processes=self.processes,
            output_bytes=self.output_bytes,
            cpus=self.cpus or Limits.cpus,
        )
