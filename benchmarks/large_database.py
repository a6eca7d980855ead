"""How fast the pages answer when 100,000 trials are stored."""

import statistics
from pathlib import Path

from benchmarks.client import response_ms
from benchmarks.figure import Figure
from benchmarks.installation import Installation

_VISITS = 9
_PAGES = {
    "Dashboard": "/",
    "Review queue": "/review/",
    "Register": "/register/",
    "Review queue, filtered": "/review/?rule=upload&run={run}",
    "A case": "/review/{case}/",
    "Quality": "/quality/",
    "Runs": "/runs/",
    "The largest run": "/runs/{run}/",
    "Its cache report": "/runs/{run}/cache/",
    "Checkpoints": "/checkpoints/",
    "Results": "/results/",
    "A family's results": "/results/?family=wren-a",
    "A private comparison of the largest": "/results/compare/?before=wren-0&after=wren-1",
    "Trials": "/trials/",
    "Candidates for the register": "/publish/",
    "The largest entry": "/register/entries/1/",
    "Its checkpoint": "/register/checkpoints/{slug}/",
    "Heat map": "/register/heat-map/",
    "A comparison of the largest entries": "/register/compare/1-2/",
    "API: runs": "/api/v1/runs",
    "API: the largest run": "/api/v1/runs/{run}",
    "API: its trials": "/api/v1/runs/{run}/trials",
    "API: cases": "/api/v1/cases",
    "API: entries": "/api/v1/entries",
}
# Counts the queries of a second request, because the median time also excludes the first.
_COUNT_QUERIES = """
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
client, result = Client(headers={headers!r} | {{"host": "localhost"}}), {{}}
for path in {paths!r}:
    client.get(path)
    with CaptureQueriesContext(connection) as queries:
        client.get(path)
    result[path] = len(queries)
"""


def measure(folder: Path, scale: float = 1.0) -> list[Figure]:
    installation, visits = Installation(folder), max(round(_VISITS * scale), 1)
    seeded = installation.python(f"from benchmarks.seeding import seed_trials\nresult = seed_trials({scale})")
    pages = {name: path.format(**seeded) for name, path in _PAGES.items()}
    with installation.serving() as server:
        first = {name: response_ms(server, path) for name, path in pages.items()}
        later = {name: [response_ms(server, path) for _ in range(visits)] for name, path in pages.items()}
        queries = installation.python(_COUNT_QUERIES.format(headers=server.headers, paths=list(pages.values())))
    return [
        Figure(
            f"{name}, {seeded['trials']:,} trials stored",
            statistics.median(later[name]),
            "ms",
            f"{queries[path]} queries; the first visit took {first[name]:.0f} ms",
        )
        for name, path in pages.items()
    ]
