"""Starts shells without copying the warden, which would cost more than all the rest of a short command.

The starter is one child of the warden. It moves into the sandbox and takes the filter once, and each shell is a `vfork`
of it. Like the warden, it stays outside the process namespace, where no command can see or signal it.
"""

import contextlib
import functools
import os
import resource
import signal
import socket
import subprocess
import sys

from sandbox.warden import launcher, linux
from sandbox.warden.processes import Job
from sandbox.warden.rooms import Room
from sandbox.warden.tracer import Tracer
from sandbox.warden.wire import Message

_LINE = 3


class Starter:
    def __init__(self, room: Room, tracer: Tracer, call_filter: bytes, config: Message) -> None:
        self._tracer = tracer
        self._processes: int = config["limits"]["processes"] + 1  # The kernel counts the starter too.
        self._line, its_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        if (child := os.fork()) == 0:
            launcher.in_child(functools.partial(_serve, room, call_filter, config, its_end.fileno()), 2)
        its_end.close()
        tracer.follow_starter(child)

    def start(self, job: Job, command: bytes, output: int) -> None:
        file = launcher.as_file(command)
        try:
            self._tracer.expect_shell(job, self._limit)
            socket.send_fds(self._line, [b"!"], [file, output])
        finally:
            os.close(file)

    def _limit(self, shell: int) -> None:
        """The starter does without these, so that a full sandbox neither ends it nor keeps it from starting a shell."""
        resource.prlimit(shell, resource.RLIMIT_NPROC, (self._processes, self._processes))
        with contextlib.suppress(OSError):  # It has been killed already.
            launcher.make_first_victim(shell)


def _serve(room: Room, call_filter: bytes, config: Message, its_end: int) -> None:
    sys.meta_path.clear()  # From here on, an import would read the sandbox's files.
    launcher.move_in(room)
    os.dup2(0, 1)
    os.set_inheritable(os.dup2(its_end, _LINE), False)
    linux.close_from(_LINE + 1)
    signal.signal(signal.SIGCHLD, _reap)
    linux.install_filter(call_filter)
    line = socket.socket(fileno=_LINE)
    while descriptors := socket.recv_fds(line, 1, 2)[1]:
        file, output = descriptors
        os.set_inheritable(file, False)
        os.set_inheritable(output, False)
        _spawn(config, file, output)
        linux.close_from(_LINE + 1)


def _spawn(config: Message, file: int, output: int) -> None:
    command = os.pread(file, launcher.LONGEST_ARGUMENT + 1, 0)
    if len(command) > launcher.LONGEST_ARGUMENT:
        os.dup2(file, launcher.SCRIPT_DESCRIPTOR)
    launcher.change_folder(config["folder"], output)
    shell, arguments = launcher.shell_for(command)
    try:
        subprocess.Popen(
            arguments,
            executable=shell,
            env=config["environment"],
            stdout=output,
            stderr=output,
            close_fds=False,
            start_new_session=True,
        ).returncode = 0  # The warden takes its status.
    except OSError as error:
        if not error.filename:  # No child was born, so the warden would wait for ever.
            raise


def _reap(*_details: object) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG | linux.ALL_CHILDREN)[0]:
            pass
