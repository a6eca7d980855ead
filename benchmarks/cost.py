"""What a command costs. Linux only."""

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.figure import Broken


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mb: float  # Of its largest process.
    output: str


def _others_cpu() -> float:
    """The whole machine's busy seconds, less this process's, which serves the model.

    A command's own accounts would leave out what runs in sandboxes, and the Docker engine.
    """
    user, nice, system, _idle, _waiting, hard, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + hard + soft) / os.sysconf("SC_CLK_TCK") - time.process_time()


def cost_of(command: Sequence[object], environment: Mapping[str, str], folder: Path) -> Cost:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        cpu, started = _others_cpu(), time.monotonic()
        process = subprocess.Popen([*map(str, command)], env=environment, cwd=folder, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall, cpu = time.monotonic() - started, _others_cpu() - cpu
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise Broken(f"{command[:3]} failed: {output.read()[-2000:]}{errors.read()[-2000:]}")
        return Cost(wall, cpu, usage.ru_maxrss / 1024, output.read())
