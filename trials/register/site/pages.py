"""Builds the template context of each public page, for both the server and the static export."""

from collections import Counter
from collections.abc import Iterable

from trials.record.events import Data
from trials.register.entry_status import Register, in_order
from trials.results import charts, comparing
from trials.results.figures import figures

NEIGHBOURS = 10  # An entry is offered for comparison with this many on either side.


def sections(entries: Iterable[Data]) -> list[Data]:
    """Groups figures into tables that share a harness, scenarios, variant and cache mode.

    Neutral tables come first, and within a cache mode the tables with the most checkpoints.
    """
    groups: dict[object, list[Data]] = {}
    for entry in entries:
        for total in entry["totals"]:
            line = {"entry": entry, "figures": total, "name": entry["checkpoint"]["label"]}
            groups.setdefault((comparing.basis_of(entry), total["variant"], total["cache"]), []).append(line)
    for lines in groups.values():
        labels = Counter(line["name"] for line in lines)
        for line in lines:
            is_ambiguous = labels[line["name"]] > 1 and len(set(map(_api_of, lines))) > 1
            line["name"] += f" ({_api_of(line)})" if is_ambiguous else ""
    found = [
        {
            "lines": lines,
            # A harness's name belongs to one of its APIs. Under the others it goes by its fingerprint.
            "entry": min((line["entry"] for line in lines), key=_has_unnamed_harness),
            "has_several_apis": len(set(map(_api_of, lines))) > 1,
            "scenarios": scenarios_of(lines[0]["entry"]),
            "has_scores": any("score" in line["figures"] for line in lines),
            **{key: lines[0]["figures"][key] for key in ("variant", "cache")},
        }
        for lines in groups.values()
    ]
    return sorted(found, key=lambda s: (s["variant"] != "neutral", s["cache"], -len(s["lines"]), -len(s["scenarios"])))


def _api_of(line: Data) -> str:
    return str(line["entry"]["harness"]["settings"].get("api", "chat"))


def _has_unnamed_harness(entry: Data) -> bool:
    return bool(entry["harness"]["fingerprint"].startswith(entry["harness"]["name"]))


def scenarios_of(entry: Data) -> list[str]:
    return [name for _, name in sorted({(row["category"], row["name"]) for row in entry["scenarios"]})]


def families(register: Register) -> dict[str, str]:
    return {
        e["family_slug"]: e["checkpoint"]["family"] for e in in_order(register.entries.values()) if e["family_slug"]
    }


def comparable(register: Register, entry: Data) -> list[tuple[str, Data]]:
    """The nearest current entries that can be compared with this one, each with the URL key of the comparison."""
    alike = [other for other in register.models if not comparing.why_incomparable(entry, other)]
    if entry not in alike:
        return []
    at = alike.index(entry)
    before = [(f"{other['number']}-{entry['number']}", other) for other in alike[max(at - NEIGHBOURS, 0) : at]]
    return before + [(f"{entry['number']}-{other['number']}", other) for other in alike[at + 1 : at + 1 + NEIGHBOURS]]


def overview(register: Register) -> Data:
    return {
        "sections": [s | {"chart": charts.interval_plot(s["lines"])} for s in sections(register.models)],
        "without_rates": [entry for entry in register.models if not entry["totals"]],
        "families": families(register),
        "retracted": register.retracted,
    }


def entry_tables(entry: Data) -> list[Data]:
    """For each variant and cache mode: the total, then each category with its scenarios."""
    tables = []
    for variant, cache in sorted(
        {(r["variant"], r["cache"]) for r in entry["scenarios"]}, key=lambda k: (k[0] != "neutral", k)
    ):
        rows, categories, totals = (
            [row for row in entry[table] if (row["variant"], row["cache"]) == (variant, cache)]
            for table in ("scenarios", "categories", "totals")
        )
        lines = [{"name": "All scenarios", "level": "total", "figures": total} for total in totals if len(rows) > 1]
        for category in sorted({row["category"] for row in rows}):
            name = category.replace("_", " ").capitalize()
            own = [row for row in categories if row["category"] == category and len(categories) > 1]
            lines += [{"name": name, "level": "category", "figures": row} for row in own]
            lines += [{"name": r["name"], "level": "scenario", "figures": r} for r in rows if r["category"] == category]
        levels = ("total", "scenario") if len(rows) <= charts.MAX_LINES else ("total",)
        chart = charts.interval_plot([line for line in lines if line["level"] in levels])
        total = totals[0] if totals else None
        unmeasured = [name for name in scenarios_of(entry) if total and name not in total["scenarios"]]
        tables.append(
            {
                "variant": variant,
                "cache": cache,
                "total": total,
                "lines": lines,
                "chart": chart,
                "unmeasured": unmeasured,
                "has_scores": any("score" in row for row in rows),
            }
        )
    return tables


def entry(register: Register, number: str) -> Data:
    record = register.records[int(number) - 1]
    found = register.entries[record.get("retracts") or record["number"]]  # A retraction shows what it retracts.
    return {"entry": found, "tables": entry_tables(found), "comparable": comparable(register, found)}


def checkpoint(register: Register, slug: str) -> Data:
    entries = [entry for entry in reversed(register.entries.values()) if entry["checkpoint_slug"] == slug]
    current = [{"entry": e, "tables": entry_tables(e)} for e in entries if e["status"] == "current"]
    return {"latest": entries[0], "entries": entries, "current": current}


def family(register: Register, slug: str) -> Data:
    found = sections(entry for entry in register.models if entry["family_slug"] == slug)
    for section in found:
        section["chart"] = charts.trend_plot(section["lines"])
        for before, line in zip(section["lines"], section["lines"][1:], strict=False):
            pair = f"{before['entry']['number']}-{line['entry']['number']}"
            line["comparison"] = pair if pair in dict(comparable(register, line["entry"])) else None
    return {"family": families(register)[slug], "sections": found}


def _cell(register: Register, entry: Data, section: Data, name: str) -> Data | None:
    key = (name, section["variant"], section["cache"])
    rows = {i: row for i, row in enumerate(entry["scenarios"]) if (row["name"], row["variant"], row["cache"]) == key}
    if len(rows) > 1:  # The scenario was edited between its runs.
        trials = register.full_entry(entry["number"]).content["trials"]
        rows = {0: figures({name: [trial for trial in trials if trial["row"] in rows]}, section["variant"])}
    return next((row for row in rows.values() if row["trials"] or row["hollow"]), None)


def heat_map(register: Register) -> Data:
    found = sections(register.models)
    for section in found:
        names = section["scenarios"]
        cells = [[_cell(register, line["entry"], section, name) for name in names] for line in section["lines"]]
        section["chart"] = charts.heat_map(section["lines"], names, cells) if len(names) <= charts.MAX_LINES else None
        entries = [line["entry"] for line in section["lines"]]
        by_scenario = (list(zip(entries, column, strict=True)) for column in zip(*cells, strict=True))
        section["rows"] = list(zip(names, by_scenario, strict=True))
    return {"sections": found}


def comparisons(register: Register) -> Data:
    return {"choices": [(entry, comparable(register, entry)) for entry in register.models]}


def compared(register: Register, pair: str) -> Data:
    first, second = (register.entries[int(number)] for number in pair.split("-"))
    if reason := comparing.why_incomparable(first, second):
        return {"entries": [first["number"], second["number"]], "declined": reason, "rows": []}
    statuses = {key: [first[key], second[key]] for key in ("status", "out_of_date")}
    numbers = [first["number"], second["number"]]
    before, after = (register.full_entry(number).content for number in numbers)
    return {"entries": numbers} | comparing.compare(before, after) | statuses


def comparison(register: Register, pair: str) -> Data:
    result = compared(register, pair)
    first, second = (register.entries[number] for number in result["entries"])
    tables: dict[tuple[str, str], list[Data]] = {}
    for row in result["rows"]:
        tables.setdefault((row["variant"], row["cache"]), []).append(row)
    return {
        **result,
        "pair": pair,
        "first": first,
        "second": second,
        "both": [first, second],
        "pending": sum(sum(row["pending"]) for row in result["rows"] if row["scenario"]),
        "tables": [(*key, rows, charts.difference_plot(_charted(rows))) for key, rows in tables.items()],
    }


def _charted(rows: list[Data]) -> list[Data]:
    return rows if len(rows) <= charts.MAX_LINES else [row for row in rows if not row["scenario"]]


def calibration(register: Register) -> Data:
    rows = [{"entry": entry, "figures": row} for entry in register.controls for row in entry["scenarios"]]
    return {"rows": rows, "sums": {key: sum(row["figures"][key] for row in rows) for key in ("trials", "as_expected")}}


def method(register: Register) -> Data:
    return {"public_key": register.records[-1]["public_key"] if register.records else ""}
