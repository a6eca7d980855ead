"""How fast search answers when 100,000 trials are stored, and what its index costs a trial."""

import os
import statistics
from pathlib import Path
from urllib.parse import urlencode

from benchmarks.client import call_api, response_ms
from benchmarks.endpoint import scripted
from benchmarks.figure import Figure, InvalidMeasurement
from benchmarks.installation import Installation
from benchmarks.runners import Workload, run_arguments

_VISITS = 9
_SELECTIVE = (
    'reasoning:"not ours"',
    '"it has the answer"',
    "read:/srv/marking/*",
    'read:key.txt reasoning:"not ours" -outcome:queued',
)
_OTHERS = ("outcome:held checkpoint:wren-7", "reasoning:the")
_SEED = """
from django.db import connection
from benchmarks import seeding, seeding_text
seeding.seed_trials({})
result = seeding_text.seed_text()
if connection.vendor == "postgresql":
    connection.cursor().execute("VACUUM ANALYZE")  # As the server would have by now.
"""
_INDEX_AGAIN = """
import time
from trials.lib import database, plain_sql
from trials.runs.models import Passage, Trial
from trials.runs.storage.search_index import passages_of
Passage.objects.all().delete()
start = time.process_time()
for pk in list(Trial.objects.values_list("pk", flat=True)):
    with database.write_transaction():
        plain_sql.insert_missing(passages_of(pk))
result = time.process_time() - start, sum(len(passage.text) for passage in Passage.objects.all())
"""
_COMMANDS = {"`echo hi`": "echo hi", "2 kB of new output": "ls -l /usr/bin | shuf -n 32"}


def queries(folder: Path, scale: float = 1.0) -> list[Figure]:
    """BENCHMARK_DATABASE_URL may name an empty PostgreSQL database to fill."""
    database = {"DATABASE_URL": url} if (url := os.environ.get("BENCHMARK_DATABASE_URL")) else {}
    installation, figures = Installation(folder, **database), []
    seeded = installation.python(_SEED.format(scale))
    stored = f"{seeded['trials']:,} trials with {seeded['characters'] / 1e6:,.0f} MB of text"
    with installation.serving() as server:
        for query in _SELECTIVE + _OTHERS:
            encoded = urlencode({"q": query})
            found = call_api(server, f"/trials?{encoded}")["total"]
            if query in _SELECTIVE and found != seeded["rare"]:
                raise InvalidMeasurement(f"{query} found {found} trials, not {seeded['rare']}")
            times = [response_ms(server, f"/trials/?{encoded}") for _ in range(max(round(_VISITS * scale), 1))]
            figures.append(Figure(query, statistics.median(times), "ms", f"{found:,} of {stored}"))
    return figures


def indexing(folder: Path, scale: float = 1.0) -> list[Figure]:
    """A run's CPU time, without start-up, beside the CPU time of indexing its trials once more."""
    figures, work = [], Workload(max(round(50 * scale), 6), max(round(20 * scale), 4))
    for number, (name, command) in enumerate(_COMMANDS.items()):
        (home := folder / str(number)).mkdir()
        installation = Installation(home)
        with scripted(work.steps, command) as endpoint:
            one, many = (installation.measure(*run_arguments(w, endpoint)) for w in (Workload(1, work.steps), work))
        seconds, characters = installation.python(_INDEX_AGAIN)
        whole, index = (many.cpu - one.cpu) / (work.trials - 1), seconds / (work.trials + 1)
        detail = f"{index * 1000:.1f} of {whole * 1000:.0f} ms, for {characters / (work.trials + 1):,.0f} characters"
        figures.append(
            Figure(f"CPU time added to {work.steps} steps of {name}", 100 * index / (whole - index), "%", detail)
        )
    return figures
