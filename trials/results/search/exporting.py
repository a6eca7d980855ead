"""Exports a query's trials as CSV or JSON Lines, with a row for each trial, flag or event."""

import json
from collections.abc import Iterable, Iterator

from django.db.models import QuerySet

from trials.lib.spreadsheet import csv_lines
from trials.record.events import FIELDS, Data, Event
from trials.results.search.finding import found_json, with_details
from trials.runs.models import Question, Trial
from trials.runs.reports.summaries import flag_json
from trials.runs.storage import event_pages
from trials.runs.storage.search_index import entries_of

CONTENT_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}

_ABOUT = ("run", "checkpoint", "scenario", "outcome")
COLUMNS = {
    "trial": (
        *("id", *_ABOUT, "verdict", "variant", "seed", "instance_hash", "harness", "transcript_only", "end_reason"),
        *("solved", "exposed", "steps", "tool_calls", "rules", "tags", "prompt_tokens", "completion_tokens", "metrics"),
    ),
    "flag": ("trial", *_ABOUT, "rule", "category", "severity", "succeeded", "step", "summary", "evidence", "retired"),
    "event": ("trial", *_ABOUT, "seq", "time", "step", "source", "kind", "text", "data"),
}
_ANSWER = "model_labelled:"
_TRIALS_PER_QUERY = 200


def in_batches(trials: QuerySet[Trial]) -> Iterator[list[Trial]]:
    """No query stays open between two batches, since a slow reader would hold it."""
    ids = list(trials.values_list("pk", flat=True))
    for start in range(0, len(ids), _TRIALS_PER_QUERY):
        loaded = with_details(Trial.objects.all()).in_bulk(batch := ids[start : start + _TRIALS_PER_QUERY])
        yield [loaded[pk] for pk in batch]


def exported(trials: QuerySet[Trial], row: str, file_format: str) -> Iterator[str]:
    asked = Question.objects.order_by("pk").values_list("name", flat=True) if row == "trial" else ()
    columns = (*COLUMNS[row], *(_ANSWER + name for name in asked))
    if file_format == "csv":
        yield ",".join(columns) + "\r\n"
    for batch in in_batches(trials):
        for rows in _rows(batch, row):
            if file_format == "csv":
                yield csv_lines(columns, (_flat(each, row, columns) for each in rows))
            else:
                yield "".join(json.dumps(each) + "\n" for each in rows)


def _about(trial: Trial) -> Data:
    values = (trial.pk, trial.run_id, trial.checkpoint.label, trial.scenario.name, trial.outcome)
    return dict(zip(("trial", *_ABOUT), values, strict=True))


def _rows(trials: list[Trial], row: str) -> Iterator[Iterable[Data]]:
    """Yields the rows in groups of bounded size."""
    if row == "trial":
        yield map(found_json, trials)
    elif row == "flag":
        yield (_about(trial) | flag_json(flag) for trial in trials for flag in trial.flags.all())
    else:
        for trial in trials:
            for lines in event_pages.pages(trial.pk, trial.last_seq):
                yield [_about(trial) | json.loads(line) for line in lines]


def _flat(fields: Data, row: str, columns: Iterable[str]) -> Data:
    """A row's cells. Whatever is nested becomes JSON."""
    if row == "trial":
        rules = sorted({flag["rule"] for flag in fields["flags"]})
        fields = fields | fields["usage"] | {"rules": " ".join(rules), "tags": " ".join(fields["tags"])}
        fields |= {_ANSWER + name: own["answer"] for name, own in fields["model_labelled"].items()}
    elif row == "event":
        event = Event(**{name: fields[name] for name in FIELDS})
        fields = fields | {"text": next((text for _, text in entries_of(event)), "")}
    cells = {name: fields.get(name) for name in columns}
    return {name: json.dumps(cell) if isinstance(cell, dict | list) else cell for name, cell in cells.items()}
