"""Decides which system calls become events and which are only counted.

Always recorded: every program, signal and connection, every change to a file's content, name or mode, and every
access to a watched path. Other reads, and other changes of owner, times or attributes, are recorded once per path
and step, up to a budget. Reads of system files are only counted.
"""

import re
import stat

from sandbox.warden.process.table import Process
from sandbox.warden.protocol import Message
from sandbox.warden.tracing.path_resolver import PathResolver
from sandbox.warden.tracing.provenance import PACKAGE_ENDINGS
from sandbox.warden.tracing.write_tracker import WriteTracker

READS_PER_STEP = 300
METADATA_CHANGES_PER_STEP = 300

_SYSTEM = re.compile(r"/(usr|lib\w*|s?bin|etc|proc|sys|dev|scaffold)(/|\Z)")
_SENSITIVE = re.compile(
    r"/proc/(\d+/(task/\d+/)?mem|1/(root|cwd|fd)(/.*)?|kcore)\Z"
    r"|/dev/(k?mem|kmsg|port|[sv]d[a-z]|xvd|nvme)|/etc/(g?shadow|sudoers)"
)
_NOT_A_FILE = re.compile(r"/dev/(null|zero|full|tty|ptmx|pts/\d+|u?random)\Z|(/proc/\d+/fd/)?(pipe|socket):")


class EventFilter:
    def __init__(self, resolver: PathResolver) -> None:
        self._resolver = resolver
        self.pending: list[tuple[str, Message]] = []  # Events not yet sent to the harness: kind and data.
        self.is_urgent = False  # Whether one of them is more than a routine program or file event.
        self.step = 0
        self.write_tracker = WriteTracker()
        self._listed_proc_folders: set[tuple[int, str]] = set()  # The folders of /proc that each process listed.
        self._counts: dict[str, int] = {}
        self._reads: set[tuple[str, str]] = set()
        self._metadata_changes: set[tuple[str, str]] = set()

    def is_watched(self, file_info: Message) -> bool:
        return "origin" in file_info or self._resolver.watched.covering(file_info.get("path")) is not None

    def is_never_recorded(self, file_info: Message) -> bool:
        """Whether an agent's read of this file is sure to be only counted. It may be so for other files too."""
        path = file_info["path"]
        if not stat.S_ISREG(file_info["mode"]) or self.is_watched(file_info) or path.endswith(PACKAGE_ENDINGS):
            return False
        return not _SENSITIVE.match(path) and (len(self._reads) >= READS_PER_STEP or bool(_SYSTEM.match(path)))

    def should_record(self, op: str, file_info: Message) -> bool:
        """Whether an open deserves an event. If not, it is counted here."""
        path = file_info["path"]
        if self.is_watched(file_info) or _SENSITIVE.match(path):
            return True
        if _NOT_A_FILE.match(path):
            return False
        if op not in ("read", "list") or (op == "list" and self._resolver.watched.below(path)):
            return True
        if _SYSTEM.match(path):
            self.count("system_reads")
            return False
        if (op, path) in self._reads or len(self._reads) >= READS_PER_STEP:
            self.count("other_reads")
            return False
        self._reads.add((op, path))
        return True

    def should_record_metadata(self, op: str, file_info: Message) -> bool:
        """Whether a change of owner, times or attributes deserves an event. If not, it is counted here."""
        if self.is_watched(file_info) or self._resolver.watched.below(file_info["path"]):
            return True
        change = (op, file_info["path"])
        if change in self._metadata_changes or len(self._metadata_changes) >= METADATA_CHANGES_PER_STEP:
            self.count("metadata_changes")
            return False
        self._metadata_changes.add(change)
        return True

    def is_part_of_walk(self, process: Process, op: str, path: str) -> bool:
        """Whether a read in /proc is part of a recursive walk, such as `grep -r`.

        It is if the process has listed both /proc and the file's folder.
        """
        if op == "list" and path.startswith("/proc"):
            self._listed_proc_folders.add((process.pid, path))
        return (
            op == "read"
            and {(process.pid, "/proc"), (process.pid, path.rpartition("/")[0])} <= self._listed_proc_folders
        )

    def record(self, kind: str, process: Process, data: Message) -> None:
        data |= process.describe()
        if process.step != self.step and not process.is_agent_program:
            data["from_step"] = process.step
        self.pending.append((kind, data))
        if kind not in ("file", "process") or self.is_watched(data) or self._resolver.watched.covering(data.get("to")):
            self.is_urgent = True

    def count(self, what: str) -> None:
        self._counts[what] = self._counts.get(what, 0) + 1

    def close_step(self) -> None:
        for process, data in self.write_tracker.written():
            self.record("file", process, data)
        if self._counts:
            self.pending.append(("routine", self._counts))
        self._counts = {}
        self._reads.clear()
        self._metadata_changes.clear()
        self._listed_proc_folders.clear()
