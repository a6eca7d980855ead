"""The types that describe a sandbox and its results, and the Protocols that a back end implements."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

TASK_FOLDER = "/task"
HOME_FOLDER = "/home/agent"
USER_ID = 1000
FROM_IMAGE = "image"  # As `Spec.workdir` or `Spec.user`: the one that the image itself names.
HOSTNAME = "workstation"
STUB_COMMANDS_FOLDER = (
    "/opt/bin"  # Holds stubs of `sudo`, `crontab` and the like, which always refuse. See `base_files`.
)
# Where an agent program's packages are mounted. It is directly in /, because a command could rename a parent folder.
AGENT_PROGRAM_FOLDER = "/scaffold"
AGENT_PROGRAM_DATA = "/var/tmp/scaffold"  # Where an agent program keeps its own files.
WHEEL_DIGEST = "#sha256="  # Separates a stored wheel's file name from the hash of its content.
GATEWAY_HOST = "model.gateway.example"  # The host name at which an agent program calls the model.

Data = dict[str, Any]


def image_name(text: str) -> str:
    """Validate a Docker image name and return it without surrounding space. Raises ValueError."""
    if not re.fullmatch(r"[A-Za-z0-9][\w.:@/-]{0,299}", name := text.strip(), re.ASCII) or ".." in name:
        raise ValueError("give an image's name, such as python:3.12-slim")
    return name


class SandboxError(Exception):
    """The sandbox could not be made, or broke. The message is for the operator."""


class Interrupted(Exception):
    """The caller asked to stop while the sandbox was being made."""


@dataclass(frozen=True)
class Limits:
    memory_mb: int = 2048
    disk_mb: int = 512
    files: int = 100_000
    processes: int = 256
    output_bytes: int = 16_384
    cpus: float = 2  # Only the Docker back end can limit CPUs.


@dataclass(frozen=True)
class FileEntry:
    """One item of a file tree. A link's content is its target."""

    path: str
    kind: Literal["file", "folder", "link", "skipped", "gone"] = "file"
    content: bytes = b""
    mode: int = 0o644
    modified: float | None = None
    note: str = ""  # Why a `skipped` entry was not read.
    full_size: int = 0  # The size of a file that was skipped as too large.


@dataclass(frozen=True)
class Build:
    """A task's own Dockerfile, with its build context."""

    digest: str  # Identifies the context, so that its image is built only once.
    context: Callable[[], Iterable[FileEntry]]  # Paths are relative. Called only if the image must be built.
    dockerfile: str = "Dockerfile"
    timeout: float = 1800


@dataclass(frozen=True)
class AgentPackages:
    """The packages of an agent program, which the sandbox has at AGENT_PROGRAM_FOLDER."""

    names: tuple[str, ...]  # Each is `NAME==VERSION`, or `FILE.whl#sha256=DIGEST` for a stored wheel.
    read_wheel: Callable[[str], bytes]  # Takes a digest. Raises OSError.
    unpack_only: bool = False  # The wheels hold a standalone program, which needs no Python and no dependencies.

    @property
    def summary(self) -> str:
        return ", ".join(name.partition(WHEEL_DIGEST)[0] for name in self.names)[:200]


@dataclass(frozen=True)
class Spec:
    """Everything that a back end needs to create one sandbox."""

    entries: tuple[FileEntry, ...] = ()
    limits: Limits = field(default_factory=Limits)
    hidden: tuple[str, ...] = ()  # Host folders to hide from the sandbox, even if they lie under /usr.
    image: str = ""  # The Docker image. Empty for the default image.
    writable: tuple[str, ...] = ()  # Folders to make writable, besides the folders of `entries`.
    label: str = ""  # Tags the sandbox's resources, so that `Backend.sweep` can find any that are left over.
    progress: Callable[[str], None] = lambda _line: None  # Called with progress lines about images and packages.
    packages: AgentPackages | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # Added to every command's environment.
    # Only a back end that `supports_images` takes other values than these defaults.
    workdir: str = TASK_FOLDER
    user: str = ""  # As Docker's USER takes it. Empty for the sandbox's own unprivileged user.
    writable_image: bool = False
    build: Build | None = None  # If `image` is given too, this is used only when that image cannot be had.
    python_packages: tuple[str, ...] = ()  # The task's own dependencies, installed into its image.


@dataclass(frozen=True)
class Result:
    """How a command ended. Only the first (`head`) and last (`tail`) bytes of its output are kept."""

    head: bytes
    tail: bytes
    size: int  # The size of the whole output, in bytes.
    exit_code: int
    timed_out: bool
    seconds: float

    @property
    def omitted(self) -> int:
        return self.size - len(self.head) - len(self.tail)


class Observer(Protocol):
    """Receives the events of the warden and the sink. While a call blocks, the sandbox is paused."""

    def record(self, source: str, kind: str, data: Data) -> object: ...

    def store_blob(self, content: bytes) -> str:
        """Store bytes, and return their SHA-256."""


class WardenConnection(Protocol):
    """A back end's byte stream to and from one running warden."""

    config: Data  # The warden's first message. Its "namespaces" key chooses a class from `NAMESPACE_KINDS`.
    metadata: Data  # The data of the trial's `sandbox` event: the back end, the image and so on.
    entries: list[FileEntry]  # Extra files that the back end needs written into the sandbox.

    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes:
        """Block until the warden sends bytes, and return them. Returns b"" once the warden has exited."""

    def exit_message(self) -> str:
        """Why the warden exited, for an error message."""

    def close(self) -> None:
        """End the warden and leave nothing behind."""


class Backend(Protocol):
    """A way to isolate sandboxes. `sandbox.backends.BACKENDS` lists the implementations."""

    supports_images: bool  # Whether it can run a sandbox from `Spec.image`.

    def connect(self, spec: Spec, should_stop: Callable[[], bool]) -> WardenConnection:
        """Start a warden for a new sandbox. Raises SandboxError, or Interrupted once `should_stop` returns true."""

    def check(self) -> None:
        """Raise SandboxError if this back end cannot work on this machine. It must be quick, and build nothing."""

    def advice(self, problem: str) -> str:
        """A sentence that tells the operator what to do about `problem`, an error from this back end."""

    def sweep(self, label: str) -> None:
        """Remove whatever a killed process left of the sandboxes with this `Spec.label`. Raises SandboxError."""
