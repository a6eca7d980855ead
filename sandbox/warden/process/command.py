"""The command that the harness is waiting for: its output, its deadline and its result."""

import os
from collections.abc import Callable, Sequence
from typing import BinaryIO

from sandbox.warden.process.shell import CANNOT_START
from sandbox.warden.process.table import Job
from sandbox.warden.protocol import Message


class Output:
    """Keeps the head and the tail of a stream of any length."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self.head = b""
        self.tail = b""
        self.size = 0

    def add(self, data: bytes) -> None:
        self.size += len(data)
        head_space = self._half - len(self.head)
        self.head += data[:head_space]
        self.tail = (self.tail + data[head_space:][-self._half :])[-self._half :]


def _pipe() -> tuple[int, int]:
    reading, writing = os.pipe()
    os.fchmod(writing, 0o666)  # So that the sandbox's user can open /dev/stdout and /dev/fd/3.
    os.set_blocking(reading, False)
    return reading, writing


def file_in_memory(content: bytes | memoryview) -> BinaryIO:
    """A file for a child to read. Unlike a pipe, it needs no feeding while the child runs."""
    file = open(os.memfd_create("input"), "w+b")  # noqa: SIM115
    file.write(content)
    file.seek(0)
    return file


class Command:
    def __init__(
        self, job: Job, timeout: float, output_limit: int, streams: Sequence[int], clock: Callable[[], float]
    ) -> None:
        """Each file descriptor in `streams` gets a pipe of its own, which is streamed to the harness."""
        self.job = job
        self.streams = streams
        # By the command's file descriptor: the end that the warden reads, and the end that the command writes.
        self.pipes = {descriptor: _pipe() for descriptor in streams or (1,)}
        self.output = Output(output_limit)
        self.clock = clock
        self.started = clock()
        self.deadline = self.started + timeout
        self.timed_out = False
        self.ended: float | None = None

    def refuse(self, why: str) -> None:
        """End a command that could not be started."""
        self.output.add(f"{why}\n".encode(errors="replace"))
        self.job.exit_code = CANNOT_START

    def result(self) -> tuple[Message, bytes]:
        head = {
            "exit_code": self.job.exit_code,
            "timed_out": self.timed_out,
            "seconds": round((self.ended or self.clock()) - self.started, 4),
            "size": self.output.size,
            "head_size": len(self.output.head),
        }
        return head, self.output.head + self.output.tail
