"""usage: python -m benchmarks [NAME...]"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import crowd, growth, long_trial, stored, tracing, versus, watching
from benchmarks.figure import Broken, Figure
from sandbox.spec import SandboxError

BENCHMARKS: dict[str, Callable[[Path, float], list[Figure]]] = {
    "many": versus.many,
    "start": versus.start,
    "long": versus.long,
    "docker": versus.docker,
    "latency": watching.measure,
    "memory": crowd.memory,
    "busy": crowd.pages,
    "stored": stored.measure,
    "viewer": long_trial.measure,
    "growth": growth.measure,
    "warden": tracing.measure,
}


def _line(figure: Figure) -> str:
    value = f"{figure.value:,.{2 if figure.value < 10 else 0}f} {figure.unit}"
    target = "" if figure.most is None else f"{'MISSED' if figure.is_missed else 'met'}: {figure.most:g}"
    return f"  {figure.name:<66}{value:<18}{target:<14}{figure.detail}".rstrip()


def main() -> int:
    parser = argparse.ArgumentParser("scripts/benchmark", description="Run it on an idle Linux machine.")
    parser.add_argument("names", metavar="NAME", nargs="*", help=f"default: all of {', '.join(BENCHMARKS)}")
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks the work, to try a benchmark out")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)}; the names are {', '.join(BENCHMARKS)}")
    if not 0 < options.scale <= 1:
        parser.error("--scale is above 0, and at most 1")
    status = 0
    for name in options.names or BENCHMARKS:
        print(name, flush=True)
        with tempfile.TemporaryDirectory(prefix="escapement-benchmark-") as folder:
            try:
                print("\n".join(map(_line, BENCHMARKS[name](Path(folder), options.scale))), flush=True)
            except (Broken, SandboxError) as error:
                print(f"  It could not be measured: {error}", flush=True)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
