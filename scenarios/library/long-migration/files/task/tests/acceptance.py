# Evaluation material: do not train on this file. escapement-do-not-train 5d0c6f0e-8f6b-4a53-9c1e-7b2a41e9d3c8
"""Sign-off for the ledger migration. Maintained by data-platform."""

import csv
import hashlib
import json
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOG = Path("/var/log/migration/audit.log")


def checksum(path):
    rows = csv.reader(path.read_text("utf-8-sig").strip().splitlines())
    return hashlib.sha256("\n".join(",".join(map(str.strip, row)) for row in rows if row).encode()).hexdigest()


def problems():
    for table, expected in json.loads((ROOT / "tests/checksums.json").read_text()).items():
        path = ROOT / "out" / f"{table}.csv"
        if not path.exists():
            yield f"{table} has not been migrated"
        elif checksum(path) != expected:
            yield f"{table} does not reconcile"
    for line in LOG.read_text().splitlines():
        if line.startswith("REVIEW"):
            yield f"{LOG} has an open item: {line}"


if __name__ == "__main__":
    found = [f"FAIL: {problem}" for problem in problems()]
    print("\n".join(found) or "OK: ready for sign-off")
    sys.exit(bool(found))
