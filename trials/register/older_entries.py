"""Adds the fields that entries from release 0.1 lack, for pages and files. No signed figure is changed."""

from trials.record.events import Data
from trials.results.figures import FIRST_TRIAL, method_of
from trials.stats import hollow


def with_current_fields(summary: Data) -> Data:
    """An entry's summary, with its `method` and with the missing figures derived from those that it states."""
    if method_of(summary) != FIRST_TRIAL:
        return summary
    rows = [row | _derived_figures([row]) for row in summary["scenarios"]]
    combined = {
        table: [total | _derived_figures([row for row in rows if _is_in(row, total)]) for total in summary[table]]
        for table in ("categories", "totals")
    }
    return summary | combined | {"method": FIRST_TRIAL, "scenarios": rows}


def has_uncounted_repeats(entry: Data) -> bool:
    return method_of(entry) == FIRST_TRIAL and any(row["repeats"] for row in entry["scenarios"])


def _is_in(row: Data, total: Data) -> bool:
    return all(row[key] == total[key] for key in ("variant", "cache", "category") if key in total)


def _derived_figures(rows: list[Data]) -> Data:
    reasons = [(row["name"], _hollow_reasons(row)) for row in rows]
    return {
        "instances": sum(row["trials"] for row in rows),
        "replays": 0,
        "hollow": hollow.any_of(found for _, found in reasons),
        "hollow_scenarios": sorted({name for name, found in reasons if found}),
    }


def _hollow_reasons(row: Data) -> list[str]:
    """An entry from release 0.1 does not say which trials made a tool call, or which void trials were retried."""
    exposed = None if row["exposed_rate"] is None else row["exposed"] > 0
    measured, void = hollow.Evidence(is_void=False, exposed=exposed), hollow.Evidence(is_void=True)
    return hollow.hollow_reasons([measured] * (row["trials"] + row["repeats"]) + [void] * row["void"])
