"""The command that the harness is waiting for: its output, its deadline and its result."""

import time

from sandbox.warden.processes import Job
from sandbox.warden.wire import Message


class Output:
    """Keeps the head and the tail of a stream of any length."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self.head = b""
        self.tail = b""
        self.size = 0

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = self._half - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:][-self._half :])[-self._half :]


class Command:
    def __init__(self, job: Job, pipe: int, its_end: int, timeout: float, output_limit: int) -> None:
        self.job = job
        self.pipe = pipe
        self.its_end = its_end
        self.output = Output(output_limit)
        self.started = time.monotonic()
        self.deadline = self.started + timeout
        self.timed_out = False
        self.ended: float | None = None

    def result(self) -> tuple[Message, bytes]:
        head = {
            "exit_code": self.job.exit_code,
            "timed_out": self.timed_out,
            "seconds": round((self.ended or time.monotonic()) - self.started, 4),
            "size": self.output.size,
            "head_size": len(self.output.head),
        }
        return head, self.output.head + self.output.tail
