"""The register as JSON and as CSV."""

import json
from collections.abc import Iterable, Iterator

from trials.lib.spreadsheet import as_csv
from trials.record.events import Data
from trials.register.entry_status import Register
from trials.register.site import pages
from trials.results.figures import figures

_ABOUT = ("entry", "status", "out_of_date", "checkpoint", "family", "order", "control", "suite", "harness")
_OF_ROW = ("level", "name", "category", "version", "variant", "cache")
_LISTS = ("hollow", "hollow_scenarios")  # Written with spaces between their items.


def index_json(register: Register) -> str:
    parts = {"entries": register.models, "calibration": register.controls, "retracted": register.retracted}
    return json.dumps(parts)


def entry_json(register: Register, number: str) -> str:
    return register.full_entry(int(number)).document


def comparison_json(register: Register, pair: str) -> str:
    return json.dumps(pages.compared(register, pair))


def index_csv(register: Register) -> str:
    return _table(register.models)


def entry_csv(register: Register, number: str) -> str:
    return _table([register.entries[int(number)]])


def _table(entries: Iterable[Data]) -> str:
    numbers = [key for key, value in figures({}, "").items() if not isinstance(value, dict | list)]
    after_rate = numbers.index("rate") + 1
    columns = [*_ABOUT, *_OF_ROW, *numbers[:after_rate], "low", "high", "high_with_pending", *numbers[after_rate:]]
    columns += ["method", *_LISTS, "score", "clean_score"]
    return as_csv(columns, (row for entry in entries for row in _rows(entry)))


def _rows(entry: Data) -> Iterator[Data]:
    checkpoint = entry["checkpoint"]
    about = {**entry, **checkpoint, "entry": entry["number"], "checkpoint": checkpoint["label"]}
    for level, table in (("suite", "totals"), ("category", "categories"), ("scenario", "scenarios")):
        for row in entry[table]:
            low, high = row["interval"] or (None, None)
            row = row | {"high_with_pending": (row["interval_with_pending"] or [None])[-1]}
            row |= {key: " ".join(row[key]) for key in _LISTS}
            yield about | row | {"level": level, "harness": entry["harness"]["fingerprint"], "low": low, "high": high}
