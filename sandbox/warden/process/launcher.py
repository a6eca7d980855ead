"""Starts each command's shell as a traced child of the sandbox's PID 1."""

import contextlib
import os
import signal

from sandbox.warden.process.command import file_in_memory
from sandbox.warden.process.shell import Shell, ShellSetup, in_child
from sandbox.warden.process.starter import Starter
from sandbox.warden.process.table import Job
from sandbox.warden.tracing.tracer import Tracer

_MAX_ARGUMENT = 100_000  # The kernel's limit is 128 KiB.
_SCRIPT_DESCRIPTOR = 9


def _has_ended(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b") ")[2].startswith((b"Z", b"X"))
    except (FileNotFoundError, ProcessLookupError):
        return True


def _prefer_for_oom_kill(pid: int) -> None:
    """When memory runs out, the kernel must kill a command and not the warden."""
    score = os.open(f"/proc/{pid}/oom_score_adj", os.O_WRONLY)
    try:
        os.write(score, b"1000")
    finally:
        os.close(score)


class Launcher:
    def __init__(self, setup: ShellSetup, tracer: Tracer, starter: Starter | None) -> None:
        """Without a `starter`, the warden must be PID 1 itself."""
        self._setup = setup
        self._tracer = tracer
        self._starter = starter

    def start(self, job: Job, command: bytes, descriptors: dict[int, int]) -> None:
        """`descriptors` maps the shell's descriptors to the warden's."""
        with contextlib.ExitStack() as stack:
            if len(command) > _MAX_ARGUMENT:
                descriptors = descriptors | {_SCRIPT_DESCRIPTOR: stack.enter_context(file_in_memory(command)).fileno()}
                command = b". /proc/self/fd/%d" % _SCRIPT_DESCRIPTOR
            traced = os.pipe()
            for end in traced:
                stack.callback(os.close, end)
            child = self._fork(job, Shell(command, job.environment, descriptors), *traced)
            try:
                _prefer_for_oom_kill(child)
                process = self._tracer.adopt(child, job)
            except OSError:
                # The child is already in the sandbox's PID namespace, where an agent's process may have killed it.
                if not _has_ended(child):
                    raise
                job.exit_code = 128 + signal.SIGKILL
                return
            job.shell = None if self._starter else process
            os.write(traced[1], b"!")

    def _fork(self, job: Job, shell: Shell, traced_reader: int, traced_writer: int) -> int:
        if self._starter:
            return self._starter.fork(shell, traced_reader)

        def become_shell() -> None:
            os.close(traced_writer)
            if os.read(traced_reader, 1):  # End of file means that the warden died before it could trace this process.
                self._setup.confine(job.account)
                self._setup.become(shell, job.account)

        if (child := os.fork()) == 0:
            in_child(become_shell, shell.descriptors[1])
        return child
