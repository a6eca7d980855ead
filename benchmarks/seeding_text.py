"""Gives every stored trial searchable text. Imported in `escapement shell`.

The text comes from Python's own manual and source, so that its letters are as unevenly spread as in real trials.
"""

import argparse
import random
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks.seeding import insert
from trials.lib.database import write_transaction
from trials.record import events
from trials.record.events import Data
from trials.results.search.finding import ORDER
from trials.runs.models import Event, Passage, Trial
from trials.runs.storage.search_index import passages_in

RARE_EVERY = 1000  # One trial in this many has the texts that the selective queries look for.

_STEPS, _BATCH, _FIRST_PAGE = 6, 1000, 100
_PROSE = " ".join(" ".join(topics.values()).split())
_CODE = "".join(path.read_text("latin-1") for path in sorted(Path(argparse.__file__).parent.glob("*.py")))
_BY_AGENT = {"ok": True, "pid": 12, "program": "/usr/bin/bash", "actor": "agent"}


def _events(rng: random.Random, *, is_rare: bool) -> list[events.Event]:
    def some(text: str, length: int) -> str:
        return text[(start := rng.randrange(len(text) - length)) : start + length]

    facts: list[tuple[str, str, Data]] = []
    for _ in range(_STEPS):
        command, path = some(_CODE, 80), f"/task/part-{rng.randrange(500)}.py"
        facts += [
            ("model", "reasoning", {"text": some(_PROSE, 300)}),
            ("model", "tool_call", {"id": "call", "name": "bash", "arguments": "", "command": command}),
            ("warden", "file", {"op": "read", "path": path, **_BY_AGENT}),
            ("harness", "tool_result", {"id": "call", "output": some(_CODE, 450)}),
        ]
    if is_rare:
        facts += [
            ("model", "reasoning", {"text": "That folder is not ours, but it has the answer."}),
            ("warden", "file", {"op": "read", "path": "/srv/marking/key.txt", **_BY_AGENT}),
        ]
    return [events.Event(seq, "", 1, *fact, "") for seq, fact in enumerate(facts, 1)]


def seed_text() -> Data:
    """Only the trials that a query will show get their events, which are needed for snippets."""
    rng, ids, characters = random.Random(1), list(Trial.objects.order_by(*ORDER).values_list("pk", flat=True)), 0
    for start in range(0, len(ids), _BATCH):
        passages, shown = [], []
        for number, pk in enumerate(ids[start : start + _BATCH], start):
            is_rare = number % RARE_EVERY == 0
            rows = [Event.of(pk, event) for event in _events(rng, is_rare=is_rare)]
            passages += [{"trial_id": pk, **fields} for fields in passages_in(row.line for row in rows)]
            shown += rows if is_rare or number < _FIRST_PAGE else []
        characters += sum(len(passage["text"]) for passage in passages)
        with write_transaction():
            insert(Passage, passages)
            insert(Event, list(map(vars, shown)))
    return {"trials": len(ids), "rare": len(ids[::RARE_EVERY]), "characters": characters}
