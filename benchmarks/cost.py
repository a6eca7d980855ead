"""Measures a command's wall time, CPU time and peak memory. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.figure import InvalidMeasurement

# A process's peak memory starts at its parent's size. So a small process starts the command, and writes down its peak.
_WITH_PEAK = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    file.write(str(usage.ru_maxrss))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mb: float  # The resident memory of the command's largest process.
    output: str


def _machine_cpu_seconds() -> float:
    """The whole machine's CPU seconds, minus those of this process, which serves the scripted model.

    The command's own `rusage` would omit the processes in sandboxes and the Docker engine.
    """
    user, nice, system, _idle, _iowait, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK") - time.process_time()


def measure_command(command: Sequence[object], environment: Mapping[str, str], folder: Path) -> Cost:
    with tempfile.NamedTemporaryFile("r") as peak:
        wrapped = [sys.executable, "-I", "-S", "-c", _WITH_PEAK, peak.name, *map(str, command)]
        cpu, started = _machine_cpu_seconds(), time.monotonic()
        done = subprocess.run(wrapped, env=environment, cwd=folder, capture_output=True, text=True)
        wall, cpu = time.monotonic() - started, _machine_cpu_seconds() - cpu
        if done.returncode:
            raise InvalidMeasurement(f"{command[:3]} failed: {done.stdout[-2000:]}{done.stderr[-2000:]}")
        return Cost(wall, cpu, int(peak.read()) / 1024, done.stdout)
