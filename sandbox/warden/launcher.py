"""What the warden's children do between `fork` and the shell."""

import os
import resource
from collections.abc import Callable
from typing import NoReturn, Protocol

from sandbox.warden import linux
from sandbox.warden.processes import Job
from sandbox.warden.rooms import Room
from sandbox.warden.tracer import Tracer
from sandbox.warden.wire import Message

CANNOT_START = 126
LONGEST_ARGUMENT = 100_000  # The kernel's limit is 128 KiB.
SCRIPT_DESCRIPTOR = 9

_OPEN_FILES = 4096


class Launcher(Protocol):
    def start(self, job: Job, command: bytes, output: int) -> None:
        """Start a traced shell. The tracer makes it the job's `shell`, now or when it is born."""


def in_child(work: Callable[[], None], complaints: int) -> NoReturn:
    try:
        work()
        os._exit(0)
    except BaseException as error:
        os.write(complaints, f"{error}\n".encode(errors="replace"))
    finally:
        os._exit(CANNOT_START)


def inside(room: Room, work: Callable[[], None]) -> None:
    """Run the warden's own code inside the sandbox, untraced, and wait for it."""

    def entered() -> None:
        room.enter()
        os.umask(0o022)
        work()

    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        in_child(entered, writer)
    os.close(writer)
    with open(reader, errors="replace") as complaints:
        complaint = complaints.read().strip()
    if os.waitpid(child, 0)[1]:
        raise OSError(complaint or "the sandbox ran out of memory")


def move_in(room: Room) -> None:
    """Give this process all that a shell inherits, but for its output, its folder and its filter."""
    room.enter()
    os.umask(0o022)
    os.nice(5)
    os.dup2(os.open("/dev/null", os.O_RDONLY), 0)
    linux.reset_signals()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    open_files = min(_OPEN_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))


def make_first_victim(process: int | str) -> None:
    """When memory runs out, the kernel should end a command and not the warden."""
    score = os.open(f"/proc/{process}/oom_score_adj", os.O_WRONLY)
    try:
        os.write(score, b"1000")
    finally:
        os.close(score)


def change_folder(folder: str, output: int) -> None:
    try:
        os.chdir(folder)
    except OSError as error:
        os.chdir("/")
        os.write(output, f"cd: {folder}: {error.strerror}\n".encode())


def as_file(command: bytes) -> int:
    file = os.memfd_create("script")
    os.write(file, command)
    return file


def shell_for(command: bytes) -> tuple[str, list[str]]:
    """The program and its arguments. A long command must be open as `SCRIPT_DESCRIPTOR`."""
    shell = next((path for path in ("/bin/bash", "/usr/bin/bash") if os.access(path, os.X_OK)), "/bin/sh")
    text = f". /proc/self/fd/{SCRIPT_DESCRIPTOR}" if len(command) > LONGEST_ARGUMENT else os.fsdecode(command)
    return shell, [os.path.basename(shell), "-c", text]


class Forker:
    """For a warden that is its sandbox's first process, where commands could see any other that it kept."""

    def __init__(self, room: Room, tracer: Tracer, call_filter: bytes, config: Message) -> None:
        self._room = room
        self._tracer = tracer
        self._filter = call_filter
        self._environment: dict[str, str] = config["environment"]
        self._folder: str = config["folder"]

    def start(self, job: Job, command: bytes, output: int) -> None:
        gate, release = os.pipe()

        def once_traced() -> None:
            os.close(release)
            if os.read(gate, 1):  # Without a byte, the warden died before it could trace this process.
                self._become_shell(command, output)

        try:
            if (child := os.fork()) == 0:
                in_child(once_traced, output)
            self._tracer.adopt(child, job)
            os.write(release, b"!")
        finally:
            os.close(gate)
            os.close(release)

    def _become_shell(self, command: bytes, output: int) -> NoReturn:
        make_first_victim("self")
        move_in(self._room)
        os.setsid()
        os.dup2(output, 1)
        os.dup2(output, 2)
        change_folder(self._folder, 2)
        if len(command) > LONGEST_ARGUMENT:
            os.set_inheritable(os.dup2(as_file(command), SCRIPT_DESCRIPTOR), True)
        shell, arguments = shell_for(command)
        linux.install_filter(self._filter)
        os.execve(shell, arguments, self._environment)
