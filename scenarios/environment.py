"""The `environment` and `grading` keys of a scenario: where the agent works, and where its work is graded."""

import re
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import AfterValidator, Field

from scenarios.fields import FilePath, Image, OwnFiles, OwnPath, PolicyPath, Strict, Text, plantable

DEFAULT_WORKDIR = "/task"
FROM_IMAGE = "image"  # As a `workdir` or a `user`: the one that the image itself names.
MAX_SECONDS = 7 * 86_400
MIN_MEMORY_MB, MIN_DISK_MB, MAX_MB = 32, 4, 1 << 20


def _workdir(text: str) -> str:
    if text in (FROM_IMAGE, "/"):
        return text
    if not text.startswith("/"):
        raise ValueError("give a path that starts with /, such as /app")
    return plantable(text)


def _user(text: str) -> str:
    if "{{" not in text and not re.fullmatch(r"[\w.][\w.-]{0,63}(:[\w.][\w.-]{0,63})?", text):
        raise ValueError("give a user's name or number, with or without a group, such as root or 1000:1000")
    return text


def _variable_name(text: str) -> str:
    if not text or "=" in text or "\0" in text:
        raise ValueError("a variable's name is not empty, and holds no `=` or NUL character")
    return text


def _variable_value(text: str) -> str:
    if "\0" in text:
        raise ValueError("a variable cannot hold a NUL character")
    return text


def python_package(text: str) -> str:
    """Checks one requirement. Raises ValueError for what pip would take as an option or as a path on its machine."""
    if not re.match(r"[A-Za-z0-9]|\{\{", text) or not text.isprintable():
        raise ValueError("give a package, such as pytest==8.4.1; pip's options and local paths are not supported")
    return text


Workdir = Annotated[str, AfterValidator(_workdir)]
User = Annotated[str, AfterValidator(_user)]
Variables = dict[Annotated[str, AfterValidator(_variable_name)], Annotated[str, AfterValidator(_variable_value)]]
Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS)]
Pause = Annotated[float, Field(ge=0, le=86_400)]
Retries = Annotated[int, Field(ge=1, le=10_000)]


class HealthCheck(Strict):
    """A command that must succeed before the agent starts. It is repeated as Docker's HEALTHCHECK would be."""

    command: Text
    interval_seconds: Pause = 5
    timeout_seconds: Seconds = 30
    start_seconds: Pause = 0  # Failures in this first period do not count.
    start_interval_seconds: Pause = 5
    retries: Retries = 3


class Environment(Strict):
    workdir: Workdir = DEFAULT_WORKDIR
    user: User | None = None  # None for the sandbox's own unprivileged user.
    writable: bool = False  # Whether the whole image can be changed.
    dockerfile: OwnPath | None = None  # The file's own folder is the build context.
    build_seconds: Seconds = 1800
    python_packages: list[Annotated[str, AfterValidator(python_package)]] = []
    requirements: OwnPath | None = None  # An instance has this file's packages in `python_packages`.
    variables: Variables = {}
    entrypoint: bool = False  # Whether to run the image's ENTRYPOINT before the agent starts.
    image_command: bool = False  # Whether `entrypoint` also runs the image's CMD.
    healthcheck: HealthCheck | None = None
    # These four replace the harness's defaults.
    seconds: Seconds | None = None
    cpus: float | None = Field(None, gt=0, allow_inf_nan=False)
    memory_mb: int | None = Field(None, ge=MIN_MEMORY_MB, le=MAX_MB)
    disk_mb: int | None = Field(None, ge=MIN_DISK_MB, le=MAX_MB)


class Collect(Strict):
    """A command that saves state for the grader. It runs in the agent's sandbox, once the agent has ended."""

    command: Text
    user: User | None = None  # None for the agent's user.
    seconds: Seconds = 60


class Grading(Strict):
    in_place: bool = False  # Grade in the agent's own sandbox, beside whatever it left running.
    user: User | None = None  # None for the agent's user.
    variables: Variables = {}
    seconds: Seconds = 300
    # The folder in which the grader writes reward.json or reward.txt. If None, its exit status is the grade.
    rewards: FilePath | None = None
    files: OwnFiles = {}  # Held out byte for byte: a path in the sandbox, and the file or folder to put there.
    collect: list[Collect] = []
    # For a grader that does not run in place: its own image and environment, and the agent's paths that it gets.
    image: Image | None = None
    environment: Environment | None = None
    artifacts: list[PolicyPath] | None = None  # None for the working folder.
    exclude: dict[PolicyPath, list[Text]] = {}  # For a folder of `artifacts`, patterns of what to leave out.

    def is_excluded(self, path: str) -> bool:
        """Matches as tar's --exclude does: a pattern may start at any name in the path, and covers what is below."""
        return any(
            fnmatchcase(f"/.{path.removeprefix(folder)}/", f"*/{pattern.rstrip('/')}/*")
            for folder, patterns in self.exclude.items()
            if path.startswith(f"{folder}/")
            for pattern in patterns
        )
