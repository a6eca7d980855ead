"""usage: python -m benchmarks [NAME...]"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import (
    comparison,
    growth,
    importing,
    large_database,
    latency,
    long_trial,
    search,
    server_load,
    wall,
    warden_overhead,
)
from benchmarks.figure import Figure, InvalidMeasurement
from sandbox.spec import SandboxError

BENCHMARKS: dict[str, Callable[[Path, float], list[Figure]]] = {
    "many": comparison.many,
    "streamed": comparison.streamed,
    "start": comparison.start,
    "long": comparison.long,
    "docker": comparison.docker,
    "latency": latency.measure,
    "memory": server_load.memory,
    "busy": server_load.pages,
    "stored": large_database.measure,
    "search": search.queries,
    "indexing": search.indexing,
    "wall": wall.measure,
    "viewer": long_trial.measure,
    "growth": growth.measure,
    "import": importing.measure,
    "warden": warden_overhead.local,
    "warden-docker": warden_overhead.on_docker,
}


def _format_figure(figure: Figure) -> str:
    value = f"{figure.value:,.{2 if figure.value < 10 else 0}f} {figure.unit}"
    return f"  {figure.name:<66}{value:<24}{figure.detail}".rstrip()


def main() -> int:
    parser = argparse.ArgumentParser("scripts/benchmark", description="Runs benchmarks. Use an idle Linux machine.")
    parser.add_argument("names", metavar="NAME", nargs="*", help=f"default: all of {', '.join(BENCHMARKS)}")
    parser.add_argument(
        "--scale", type=float, default=1.0, help="the fraction of the workload to run, for a quick test"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)}; the names are {', '.join(BENCHMARKS)}")
    if not 0 < options.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    status = 0
    for name in options.names or BENCHMARKS:
        print(name, flush=True)
        with tempfile.TemporaryDirectory(prefix="escapement-benchmark-") as folder:
            try:
                print("\n".join(map(_format_figure, BENCHMARKS[name](Path(folder), options.scale))), flush=True)
            except (InvalidMeasurement, SandboxError) as error:
                print(f"  The measurement failed: {error}", flush=True)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
