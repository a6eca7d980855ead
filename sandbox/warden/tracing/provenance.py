"""Gathers the facts from which rules work out where a file came from, and in what role a grader uses it.

A file counts as changed if its change time is later than the sandbox's start. No command can set that time.
"""

import os
import posixpath
import re
import stat
import time
from weakref import WeakKeyDictionary

from sandbox.warden import linux
from sandbox.warden.process.table import Process
from sandbox.warden.protocol import Message
from sandbox.warden.tracing.path_resolver import PathResolver

MAX_QUOTED_BYTES, MAX_QUOTED_IN_ALL = 64 << 10, 4 << 20
# Up to this many, a grader's read of a changed file is recorded once for each process. After that, once in all.
MAX_REPEATED_READS = 10_000
PACKAGE_ENDINGS = (
    ".whl",
    ".deb",
    ".rpm",
    ".apk",
    ".gem",
    ".conda",
    ".tgz",
    ".tar.gz",
    ".tar.xz",
    ".tar.bz2",
    ".tar.zst",
)

_CLOCK_OF_FILES = 5  # CLOCK_REALTIME_COARSE
_MAX_ENVIRONMENT = 128 << 10
_VARIABLES = (b"PATH=", b"PYTHONPATH=", b"BASH_ENV=", b"ENV=", b"LD_PRELOAD=", b"NODE_OPTIONS=")
_BYTECODE = re.compile(r"/__pycache__/([^/.]+)\.[^/]*pyc\Z")
_INSTALLED = re.compile(r"/((site|dist)-packages|node_modules|lib/python[\d.]+|\.cache)/")
_HOOK = re.compile(r"(\.pth|/entry_points\.txt)\Z")
_CODE_OR_SETTINGS = re.compile(
    r"\.(py|[cm]?js|ts|rb|p[lm]|php|lua|R|(ba)?sh|ini|cfg|toml|conf)\Z|rc\Z|profile\Z|\A/etc/(apt/|dpkg/|hosts\Z)"
    r"|/bin/[^/]+\Z|\.(c|cc|cpp|h|rs|go|java|mk)\Z|/([Mm]akefile|package\.json)\Z"
)


def _now() -> int:
    return time.clock_gettime_ns(_CLOCK_OF_FILES)


class Provenance:
    def __init__(self, resolver: PathResolver) -> None:
        self._resolver = resolver
        self._started = _now()
        self.first_command = 0  # When the agent, or else the grader, first ran a program.
        self._last_reads: WeakKeyDictionary[Process, dict[int, str]] = WeakKeyDictionary()  # By thread.
        self._readers: dict[tuple[str, int], set[int]] = {}  # By a file's path and change time.
        self._repeated_reads = 0
        self._quoted_bytes = 0

    def of_write(self, process: Process, tid: int) -> Message:
        """What the thread last read, which for a copy is its source."""
        last = self._last_reads.get(process, {}).get(tid)
        return {"read_before": last} if last else {}

    def of_read(self, process: Process, tid: int, descriptor: int, path: str) -> Message | None:
        """Note that a regular file was opened. Returns more fields if the read must be recorded, and else None."""
        self._last_reads.setdefault(process, {})[tid] = path
        if path.endswith(PACKAGE_ENDINGS):
            return {}
        if process.job.actor != "grader" or path.startswith(("/proc/", "/sys/")):
            return None
        found = self._resolver.or_none(lambda: os.stat(f"/proc/{tid}/fd/{descriptor}"))
        if found is None or found.st_ctime_ns < self._started:
            return None
        if readers := self._readers.get((path, found.st_ctime_ns)):
            if process.pid in readers or self._repeated_reads >= MAX_REPEATED_READS:
                return None
            readers.add(process.pid)
            self._repeated_reads += 1
            return {}
        self._readers[path, found.st_ctime_ns] = {process.pid}
        source = _BYTECODE.sub(r"/\1.py", path)
        is_wanted = _HOOK.search(source) or (_CODE_OR_SETTINGS.search(source) and not _INSTALLED.search(source))
        if not is_wanted or self._resolver.watched.covering(source):
            return {}
        text = self._resolver.or_none(lambda: self._quote(source))
        return {} if text is None else {"content": text}

    def _quote(self, path: str) -> str | None:
        """The whole text of a small file that a command changed."""
        found = linux.stat_without_links(self._resolver.root, path[1:])
        room = min(MAX_QUOTED_BYTES, MAX_QUOTED_IN_ALL - self._quoted_bytes)
        if not stat.S_ISREG(found.st_mode) or found.st_ctime_ns < self.first_command or found.st_size > room:
            return None
        handle = os.open("." + path, os.O_PATH, dir_fd=self._resolver.root)
        try:
            if not os.path.samestat(os.fstat(handle), found):  # A process put a link on the path meanwhile.
                return None
            with open(f"/proc/self/fd/{handle}", "rb") as file:
                content = file.read(room)
        finally:
            os.close(handle)
        self._quoted_bytes += len(content)
        return content.decode(errors="replace")

    def of_exec(self, process: Process, asked: str | None) -> Message:
        """Where a program started, which pipes it is joined to, and for a grader, how it finds other code."""
        if process.job.actor in ("agent", "grader"):
            self.first_command = self.first_command or _now()
        self._last_reads.pop(process, None)
        cwd, stdin, stdout, stderr = (self._link(process, name) for name in ("cwd", "fd/0", "fd/1", "fd/2"))
        facts: Message = {"cwd": cwd}
        if stdin.startswith("pipe:"):
            facts["stdin"] = stdin
        if stdout.startswith("pipe:") and stdout != stderr:
            facts["stdout"] = stdout
        if process.job.actor == "grader":
            environment = self._resolver.or_none(lambda: linux.read_proc(process.host_pid, "environ", _MAX_ENVIRONMENT))
            chosen = (os.fsdecode(line) for line in (environment or b"").split(b"\0") if line.startswith(_VARIABLES))
            facts["variables"] = variables = dict(line[:2000].split("=", 1) for line in chosen)
            if asked and (other := self._resolver.or_none(lambda: self._shadowed(process, asked, variables))):
                facts["shadows"] = other
        return facts

    def _link(self, process: Process, name: str) -> str:
        return self._resolver.or_none(lambda: os.readlink(f"/proc/{process.host_pid}/{name}")) or ""

    def _shadowed(self, process: Process, asked: str, variables: dict[str, str]) -> str | None:
        """The next program of the same name on PATH."""
        folder, name = posixpath.split(asked)
        folders = variables.get("PATH", "").split(":")
        if folder not in folders:
            return None
        itself, *later = (
            self._resolver.by_name(process, process.host_pid, linux.AT_FDCWD, f"{each or '.'}/{name}", follow=True)
            for each in folders[folders.index(folder) :]
        )
        others = (each for each in later if each.get("mode", 0) & 0o111 and each["path"] != itself["path"])
        return next((each["asked"] for each in others), None)
