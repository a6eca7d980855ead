"""The commands that the warden started, and the processes that descend from them."""

import contextlib
import os
import signal
import time

from sandbox.accounts import Account
from sandbox.warden import linux
from sandbox.warden.protocol import Message

_WAITING_FOR_FILES = (b"request_wait", b"fuse", b"__fuse", b"folio_wait", b"wait_on_page")
_STARTING_SECONDS = 0.25


class Job:
    """One command and all its descendants."""

    def __init__(self, actor: str, step: int, *, is_agent_program: bool = False) -> None:
        self.actor = actor
        self.step = step
        # An agent program's job lasts for all steps, and starts the commands itself.
        self.is_agent_program = is_agent_program
        self.account: Account | None = None  # None if the sandbox has only one user.
        self.has_image_user = False  # False for the sandbox's own unprivileged user.
        self.environment: dict[str, str] = {}
        self.shell: Process | None = None
        self.exit_code: int | None = None
        self.is_killed = False

    @property
    def is_starting_up(self) -> bool:
        """True before an agent program's first model call. Until then, every process counts as the program itself."""
        return self.is_agent_program and self.step == 0


class Process:
    def __init__(self, host_pid: int, pid: int, job: Job, parent: "Process | None") -> None:
        self.host_pid = host_pid  # In the warden's PID namespace.
        self.pid = pid  # In the sandbox's PID namespace. Events use this id.
        self.job = job
        self.parent_pid: int = parent.pid if parent else 1
        # Until this process starts a program: the process that started the program of which it is a copy.
        self.forked_from: int | None = (parent.forked_from or parent.pid) if parent else None
        self.program: str = parent.program if parent else ""
        self.argv: list[str] = parent.argv if parent else []
        self.own_session: bool = parent.own_session if parent else False
        self.is_agent_program = job.is_starting_up
        self.is_agent_program_fork: bool = bool(parent and parent.is_agent_program)
        self.step: int = parent.step if parent and not parent.is_agent_program else job.step
        self.started_at = time.monotonic()  # The time of the fork, or of the latest exec.
        self.thread_ids = {host_pid: pid}
        self.address_space = object()  # An identity token, which a leak sanitizer's helper shares with its program.

    @property
    def started(self) -> bool:
        """False until the first exec, while the process still runs the warden's launcher code."""
        return bool(self.program)

    def note_exec(self, asked: str | None = None) -> None:
        """Update the state after an exec of the file with the name `asked`.

        A command is not blamed for a session that the agent program opened for it. Codex does so in a new copy of
        itself, which then becomes the command.
        """
        is_launcher = self.is_agent_program_fork and asked == "/proc/self/exe"
        if self.is_agent_program or self.is_agent_program_fork:
            self.own_session, self.step = False, self.job.step
        self.is_agent_program, self.is_agent_program_fork = self.job.is_starting_up, is_launcher
        self.program, self.started_at = "?", time.monotonic()
        self.address_space = object()

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.host_pid, signal.SIGKILL)

    def status(self, name: str) -> list[bytes]:
        try:
            return linux.proc_field(linux.read_proc(self.host_pid, "status"), name)
        except OSError:
            return []

    def is_busy(self) -> bool:
        if self.status("State")[:1] in ([b"R"], [b"D"], [b"t"]):
            return True
        try:  # A process that waits for an image's files on FUSE is in state S, but is not idle.
            return linux.read_proc(self.host_pid, "wchan").startswith(_WAITING_FOR_FILES)
        except OSError:
            return False

    def is_starting(self) -> bool:
        """Whether the process is so new that it may still be about to detach itself."""
        age = time.monotonic() - self.started_at
        return age < _STARTING_SECONDS or (age < 4 * _STARTING_SECONDS and self.is_busy())

    def detached_by(self) -> str | None:
        if self.own_session:
            return "setsid"
        ignored = self.status("SigIgn")
        return "nohup" if ignored and int(ignored[0], 16) & 1 << (signal.SIGHUP - 1) else None

    def describe(self) -> Message:
        """The fields that identify this process in an event. Events call an agent program "scaffold"."""
        actor = "scaffold" if self.job.is_starting_up else self.job.actor
        marker = {"scaffold": True} if self.is_agent_program else {}
        lineage = {"forked_from": self.forked_from} if self.forked_from else {}
        return {"pid": self.pid, "program": self.program, "actor": actor, **marker, **lineage}


class ProcessTable:
    def __init__(self) -> None:
        self.by_thread: dict[int, Process] = {}

    def all(self) -> list[Process]:
        return list(dict.fromkeys(self.by_thread.values()))

    def of_job(self, job: Job) -> list[Process]:
        return [process for process in self.all() if process.job is job]

    def find(self, pid: int) -> Process | None:
        """The process with this process or thread id in the sandbox's PID namespace."""
        return next((process for process in self.all() if pid in process.thread_ids.values()), None)

    def add(self, tid: int, job: Job, parent: Process | None) -> Process:
        status = linux.read_proc(tid, "status")
        inner_id = int(linux.proc_field(status, "NSpid")[-1])
        if parent and int(linux.proc_field(status, "Tgid")[0]) == parent.host_pid:
            process = parent
            process.thread_ids[tid] = inner_id
        else:
            process = Process(tid, inner_id, job, parent if parent and parent.started else None)
        self.by_thread[tid] = process
        return process

    def remove(self, tid: int) -> Process | None:
        process = self.by_thread.pop(tid, None)
        if process:
            process.thread_ids.pop(tid, None)
        return process

    def kill_job(self, job: Job) -> None:
        job.is_killed = True  # The tracer then also kills children whose fork is still in progress.
        for process in self.of_job(job):
            process.kill()
