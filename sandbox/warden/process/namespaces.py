"""How the warden's child processes enter a sandbox. Each back end names one class in `NAMESPACE_KINDS`."""

import fcntl
import json
import os
import resource
from collections.abc import Callable
from typing import Protocol

from sandbox.accounts import Account
from sandbox.warden import linux
from sandbox.warden.process.container import ContainerNamespaces
from sandbox.warden.protocol import Message

_GET_OWNING_NAMESPACE = 0xB701


class SandboxNamespaces(Protocol):
    root: int  # An open descriptor of the sandbox's root folder.
    own_pids: set[int]  # The processes that keep the sandbox alive, by their ids inside it.
    has_cgroup: bool  # Whether a cgroup limits the sandbox's memory.

    @property
    def allows_setuid(self) -> bool:
        """Whether setuid programs such as `sudo` work."""

    def enter(self, account: Account | None) -> None:
        """Move the calling child into the sandbox, and limit the capabilities that it can have after exec."""

    def become(self, account: Account | None) -> None:
        """Give the calling child its user's ids."""

    def set_process_limits(self) -> None:
        """Lower the calling child's priority, and set rlimits for the limits that nothing else enforces."""


class BubblewrapNamespaces:
    """Bubblewrap creates the namespaces, and the warden joins the user namespace that owns them.

    That lets the warden trace processes, read files and bind ports in the sandbox, and gives it no privilege on the
    host. The warden stays outside the PID namespace, so no command can see or signal it.
    """

    has_cgroup = allows_setuid = False

    def __init__(self, config: Message) -> None:
        self.own_pids = {1}
        self._limits = config["limits"]
        if os.getuid() == 0:  # If the warden stayed root, the sandbox's user would map to root and own its files.
            os.setgroups([])
            os.setgid(config["unprivileged_id"])
            os.setuid(config["unprivileged_id"])
            linux.prctl(linux.PR_SET_DUMPABLE, 1)
        init_pid = self._start(config["command"])
        for descriptor in config["descriptors"]:  # These were for bubblewrap. No command may inherit them.
            os.close(descriptor)
        self.root = os.open(f"/proc/{init_pid}/root", os.O_RDONLY | os.O_DIRECTORY)
        names = ("net", "pid", "mnt", "ipc", "uts", "cgroup", "user")
        self._namespace_fds = {name: os.open(f"/proc/{init_pid}/ns/{name}", os.O_RDONLY) for name in names}
        linux.setns(fcntl.ioctl(self._namespace_fds["net"], _GET_OWNING_NAMESPACE))
        linux.setns(self._namespace_fds.pop("net"))
        self._cap_inodes(config["tmpfs_mounts"])

    @staticmethod
    def _start(command: list[str]) -> int:
        """Start bubblewrap and wait until the sandbox's PID 1, a `cat`, echoes a line. Returns its id on the host."""
        (child_stdin, stdin), (stdout, child_stdout), (info, child_info) = os.pipe(), os.pipe(), os.pipe()
        redirects = [(os.POSIX_SPAWN_DUP2, child_stdin, 0), (os.POSIX_SPAWN_DUP2, child_stdout, 1)]
        redirects.append((os.POSIX_SPAWN_DUP2, child_stdout, 2))
        os.set_inheritable(child_info, True)
        os.write(stdin, b"\n")  # `stdin` stays open, so `cat` and the sandbox end when the warden exits.
        os.posix_spawn(command[0], [command[0], "--info-fd", str(child_info), *command[1:]], {}, file_actions=redirects)
        for descriptor in (child_stdin, child_stdout, child_info):
            os.close(descriptor)
        with open(stdout, "rb") as output, open(info, "rb") as description:
            errors = b""
            while (line := output.readline()) not in (b"\n", b""):
                errors += line
            if not line:
                raise OSError(errors.decode(errors="replace").strip() or "bubblewrap exited with no error message")
            return int(json.load(description)["child-pid"])

    def _cap_inodes(self, folders: list[str]) -> None:
        """Limit the number of files on each tmpfs, because empty files do not count toward its size limit."""
        if (child := os.fork()) == 0:
            try:
                linux.setns(self._namespace_fds["mnt"])
                for folder in folders:
                    linux.remount(folder, f"nr_inodes={self._limits['files']}")
                os._exit(0)
            except OSError as error:
                os._exit(error.errno or 1)
            finally:
                os._exit(1)
        if code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            raise OSError(f"the limit on the number of files could not be set: {os.strerror(code)}")

    def enter(self, account: Account | None) -> None:
        for descriptor in self._namespace_fds.values():
            linux.setns(descriptor)
        linux.drop_bounding_set()

    def become(self, account: Account | None) -> None:
        """Do nothing: the user namespace has only one user."""

    def set_process_limits(self) -> None:
        os.nice(5)
        resource.setrlimit(resource.RLIMIT_NPROC, (self._limits["processes"] + 1,) * 2)  # The starter counts as one.


NAMESPACE_KINDS: dict[str, Callable[[Message], SandboxNamespaces]] = {
    "bubblewrap": BubblewrapNamespaces,
    "container": ContainerNamespaces,
}
