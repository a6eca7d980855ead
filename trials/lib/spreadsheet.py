"""CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from trials.lib.text import visible

_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = visible(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA) or text[:1] in ("\t", "\n") else text


def as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    return ",".join(columns) + "\r\n" + csv_lines(columns, rows)


def csv_lines(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """Text is always quoted, so that a spreadsheet which splits at semicolons keeps it in one cell."""
    writer = csv.writer(output := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return output.getvalue()
