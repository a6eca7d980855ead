"""The process that forks a bubblewrap sandbox's shells.

It is confined once, so no shell has to install the filter. And it has little to do after a fork, where the warden
would have to copy each memory page that it goes on to write. Like the warden, it stays outside the sandbox's PID
namespace, so no command can see or signal it. It is not traced, so every call that the filter traces would fail in it.
"""

import contextlib
import marshal
import os
import resource
import signal
import socket
import struct

from sandbox.warden import linux
from sandbox.warden.process.command import file_in_memory
from sandbox.warden.process.shell import FIRST_FREE_DESCRIPTOR, Shell, ShellSetup, in_child

_ANSWER = struct.Struct("i")  # A process id, or a negated error number.
_MAX_DESCRIPTORS = FIRST_FREE_DESCRIPTOR + 2


class Starter:
    def __init__(self, setup: ShellSetup) -> None:
        self._setup = setup
        self._socket, own_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with own_end:
            if os.fork() == 0:
                in_child(lambda: self._serve(own_end), 2)

    def fork(self, shell: Shell, traced: int) -> int:
        """Return the id of a process that waits for a byte from the pipe `traced`, forks the shell, and exits.

        The sandbox's PID 1 then adopts the shell.
        """
        content, answer = marshal.dumps((shell.command, shell.environment, list(shell.descriptors))), b""
        with file_in_memory(content) as request, contextlib.suppress(ConnectionError):
            socket.send_fds(self._socket, [b"!"], [traced, request.fileno(), *shell.descriptors.values()])
            answer = self._socket.recv(_ANSWER.size)
        if not answer:
            raise OSError("the process that starts commands has died")
        (pid,) = _ANSWER.unpack(answer)
        if pid < 0:
            raise OSError(-pid, os.strerror(-pid))
        return int(pid)

    def _serve(self, warden: socket.socket) -> None:
        """Runs until the warden exits."""
        os.dup2(2, 1)
        self._setup.confine(None)
        os.closerange(3, warden.fileno())
        os.closerange(warden.fileno() + 1, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the children.
        while descriptors := socket.recv_fds(warden, 1, _MAX_DESCRIPTORS)[1]:
            try:
                if (pid := linux.fork()) == 0:
                    in_child(lambda: self._fork_shell(descriptors), descriptors[2])
            except OSError as error:
                pid = -(error.errno or 1)
            os.write(warden.fileno(), _ANSWER.pack(pid))
            for descriptor in descriptors:
                os.close(descriptor)

    def _fork_shell(self, descriptors: list[int]) -> None:
        traced, request, *sources = descriptors
        # End of file means that the warden died before it could trace this process.
        if os.read(traced, 1) and linux.fork() == 0:
            linux.reset_signals()
            command, environment, numbers = marshal.loads(os.read(request, os.fstat(request).st_size))
            self._setup.become(Shell(command, environment, dict(zip(numbers, sources, strict=True))), None)
