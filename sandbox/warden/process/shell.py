"""What a child of the warden does between `fork` and `exec`, to become a command's shell inside the sandbox."""

import fcntl
import os
import resource
import sys
import time
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from sandbox.accounts import Account
from sandbox.warden import linux
from sandbox.warden.process.namespaces import SandboxNamespaces

CANNOT_START = 126
FIRST_FREE_DESCRIPTOR = 10  # A shell is given only lower ones.

_OPEN_FILES = 4096


class Shell(NamedTuple):
    command: bytes
    environment: dict[str, str]
    descriptors: dict[int, int]  # For each of the shell's descriptors, the one that it will be a copy of.


def in_child(work: Callable[[], None], errors: int) -> NoReturn:
    """Run `work` in a forked child and exit. An exception's text is written to the descriptor `errors`."""
    try:
        work()
        os._exit(0)
    except BaseException as error:
        os.write(errors, f"{error}\n".encode(errors="replace"))
    finally:
        os._exit(CANNOT_START)


class ShellSetup:
    def __init__(self, namespaces: SandboxNamespaces, call_filter: bytes, folder: str) -> None:
        self._namespaces = namespaces
        self._filter = call_filter
        self._folder = folder

    def confine(self, account: Account | None) -> None:
        """Move this process into the sandbox and under the filter. Its children inherit both."""
        os.dup2(os.open("/dev/null", os.O_RDONLY), 0)
        # From here on the files are the sandbox's, which commands can change. So open none, and import nothing.
        sys.meta_path.clear()
        self._namespaces.enter(account)
        os.umask(0o022)
        linux.reset_signals()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        linux.install_filter(self._filter, allows_setuid=self._namespaces.allows_setuid)

    def become(self, shell: Shell, account: Account | None) -> NoReturn:
        """Exec the shell. This process must be confined and traced."""
        sources = {2: shell.descriptors[1]} | shell.descriptors
        copies = {number: fcntl.fcntl(each, fcntl.F_DUPFD, FIRST_FREE_DESCRIPTOR) for number, each in sources.items()}
        os.closerange(3, FIRST_FREE_DESCRIPTOR)
        for number, copy in copies.items():
            os.dup2(copy, number)
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        os.closerange(FIRST_FREE_DESCRIPTOR, most_files)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_FILES, most_files),) * 2)
        in_child(lambda: self._exec(shell, account), 2)

    def _exec(self, shell: Shell, account: Account | None) -> NoReturn:
        os.setsid()
        self._namespaces.set_process_limits()
        while os.getppid() != 1:
            time.sleep(0.0001)
        self._namespaces.become(account)
        try:
            os.chdir(self._folder)
        except OSError as error:
            os.write(2, os.fsencode(f"cd: {self._folder}: {error.strerror}\n"))
        path = next((path for path in ("/bin/bash", "/usr/bin/bash") if os.access(path, os.X_OK)), "/bin/sh")
        os.execve(path, [path.rpartition("/")[2], "-c", os.fsdecode(shell.command)], shell.environment)
