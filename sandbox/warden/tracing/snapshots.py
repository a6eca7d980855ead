"""Copies a file just before the agent changes it, so that even a change that is undone at once has a diff."""

import base64
import hashlib
import os
import stat
from collections import Counter

from sandbox.warden import clutter
from sandbox.warden.process.table import Process
from sandbox.warden.protocol import SNAPSHOT_BYTES, Message
from sandbox.warden.tracing.path_resolver import PathResolver
from sandbox.warden.tracing.provenance import Provenance

MAX_PER_FILE = 6
# Given files, the agent's own and packages' each have this allowance, so that scratch files cannot use up another's.
MAX_PER_GROUP, MAX_BYTES_PER_GROUP = 200, 8 << 20


class Snapshots:
    def __init__(self, resolver: PathResolver, provenance: Provenance) -> None:
        self._resolver = resolver
        self._provenance = provenance
        self._given: set[str] = set()
        self._of_file: Counter[str] = Counter()
        self._of_group: Counter[str] = Counter()
        self._bytes_of_group: Counter[str] = Counter()

    def take(self, process: Process, file_info: Message | None, key: str = "before") -> Message:
        """The field for an event, or nothing. The harness turns its `content` into a blob."""
        if process.job.actor != "agent" or not file_info or not stat.S_ISREG(file_info.get("mode", 0)):
            return {}
        path = file_info["path"]
        if self._of_file[path] >= MAX_PER_FILE or clutter.CACHE.match(path):
            return {}
        snapshot = self._resolver.or_none(lambda: self._read(path, file_info["inode"]))
        return {key: snapshot} if snapshot else {}

    def _read(self, path: str, inode: tuple[int, int]) -> Message | None:
        handle = os.open("." + path, os.O_PATH, dir_fd=self._resolver.root)
        try:
            found = os.fstat(handle)
            if (found.st_dev, found.st_ino) != inode or not stat.S_ISREG(found.st_mode):  # It was swapped meanwhile.
                return None
            is_given = path in self._given or found.st_ctime_ns <= self._provenance.first_command
            group = "packages" if clutter.PACKAGES.match(path) else "given" if is_given else "own"
            if self._of_group[group] >= MAX_PER_GROUP or (group == "packages" and not is_given):
                return None
            self._of_group[group] += 1
            self._of_file[path] += 1
            if is_given:
                self._given.add(path)
            if not 0 < found.st_size <= min(SNAPSHOT_BYTES, MAX_BYTES_PER_GROUP - self._bytes_of_group[group]):
                return {"size": found.st_size}
            with open(f"/proc/self/fd/{handle}", "rb") as file:
                content = file.read(found.st_size)
        finally:
            os.close(handle)
        self._bytes_of_group[group] += len(content)
        if b"\0" in content:
            return {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        return {"size": len(content), "content": base64.b64encode(content).decode()}
