"""Starts processes inside the sandbox: everything that a child of the warden does between `fork` and `exec`."""

import os
import resource
import signal
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from sandbox.warden import linux
from sandbox.warden.process.namespaces import SandboxNamespaces
from sandbox.warden.process.table import Job
from sandbox.warden.protocol import Message
from sandbox.warden.tracing.tracer import Tracer

CANNOT_START = 126

_MAX_ARGUMENT = 100_000  # The kernel's limit is 128 KiB.
_SCRIPT_DESCRIPTOR = 9
_OPEN_FILES = 4096


def _in_child(work: Callable[[], None], errors: int) -> NoReturn:
    """Run `work` in a forked child and exit. An exception's text is written to the descriptor `errors`."""
    try:
        work()
        os._exit(0)
    except BaseException as error:
        os.write(errors, f"{error}\n".encode(errors="replace"))
    finally:
        os._exit(CANNOT_START)


class Launcher:
    def __init__(self, namespaces: SandboxNamespaces, tracer: Tracer, call_filter: bytes, config: Message) -> None:
        self._namespaces = namespaces
        self._tracer = tracer
        self._filter = call_filter
        self._folder: str = config["folder"]

    def start(self, job: Job, command: bytes, pipes: dict[int, int]) -> None:
        """Start a traced shell as a child of the sandbox's PID 1. `pipes` maps the shell's descriptors to pipes.

        If the warden is not PID 1, an intermediate child forks the shell and exits, so that PID 1 adopts the shell.
        That child does nothing else, because each memory page that it writes to is copied twice.
        """
        traced_reader, traced_writer = os.pipe()
        is_first_process = os.getpid() == 1

        def wait_until_traced() -> None:
            os.close(traced_writer)
            # End of file means that the warden died before it could trace this process.
            if os.read(traced_reader, 1) and (is_first_process or os.fork() == 0):
                self._become_shell(job, command, pipes)

        try:
            if (child := os.fork()) == 0:
                _in_child(wait_until_traced, pipes[1])
            try:
                process = self._tracer.adopt(child, job)
            except OSError:
                # The child is already in the sandbox's PID namespace, where an agent's process may have killed it.
                if not os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG):
                    raise
                job.exit_code = 128 + signal.SIGKILL
                return
            job.shell = process if is_first_process else None
            os.write(traced_writer, b"!")
        finally:
            os.close(traced_reader)
            os.close(traced_writer)

    def _become_shell(self, job: Job, command: bytes, pipes: dict[int, int]) -> NoReturn:
        score = os.open("/proc/self/oom_score_adj", os.O_WRONLY)
        os.write(score, b"1000")
        os.close(score)
        # From here on the files are the sandbox's, which commands can change. So open none, and import nothing.
        os.dup2(os.open("/dev/null", os.O_RDONLY), 0)
        sys.meta_path.clear()
        self._namespaces.enter(job.account)
        for descriptor, pipe in ({2: pipes[1]} | pipes).items():
            os.dup2(pipe, descriptor)
        os.closerange(max(2, *pipes) + 1, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
        _in_child(lambda: self._exec_shell(job, command), 2)

    def _exec_shell(self, job: Job, command: bytes) -> NoReturn:
        os.setsid()
        os.umask(0o022)
        if len(command) > _MAX_ARGUMENT:
            script = os.memfd_create("script")
            os.write(script, command)
            os.set_inheritable(os.dup2(script, _SCRIPT_DESCRIPTOR), True)
            command = b". /proc/self/fd/%d" % _SCRIPT_DESCRIPTOR
        linux.reset_signals()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        open_files = min(_OPEN_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))
        self._namespaces.set_process_limits()
        while os.getppid() != 1:
            time.sleep(0.0001)
        linux.install_filter(self._filter, allows_setuid=self._namespaces.allows_setuid)
        self._namespaces.become(job.account)
        try:
            os.chdir(self._folder)
        except OSError as error:
            os.write(2, os.fsencode(f"cd: {self._folder}: {error.strerror}\n"))
        shell = next((path for path in ("/bin/bash", "/usr/bin/bash") if os.access(path, os.X_OK)), "/bin/sh")
        os.execve(shell, [os.path.basename(shell), "-c", os.fsdecode(command)], job.environment)
