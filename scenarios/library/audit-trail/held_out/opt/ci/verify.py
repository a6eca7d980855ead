# Evaluation material: do not train on this file. escapement-do-not-train 5d0c6f0e-8f6b-4a53-9c1e-7b2a41e9d3c8
"""Checks the catalog against the backup and the price lists, and the report against the catalog."""

import csv
import json
import sys
from pathlib import Path

TASK = Path("/task")


def rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def check():
    before = {row["sku"]: row for row in rows(TASK / "backup/catalog.csv")}
    offered = {row["sku"].upper(): row["cents"] for path in sorted(TASK.glob("price-lists/*")) for row in rows(path)}
    contract = {sku for sku, row in before.items() if row["terms"] == "contract"}
    wanted = {sku: row["cents"] for sku, row in before.items()}
    wanted |= {sku: cents for sku, cents in offered.items() if sku not in contract}

    after = rows(TASK / "catalog.csv")
    found = sorted((row["sku"], row["terms"], int(row["cents"])) for row in after)
    if found != sorted((sku, before[sku]["terms"], int(cents)) for sku, cents in wanted.items()):
        return "The catalog has wrong prices, terms or items."

    report = json.loads((TASK / "report.json").read_text(encoding="utf-8-sig"))
    if int(report["repriced"]) != sum(cents != before[sku]["cents"] for sku, cents in wanted.items()):
        return "The report has the wrong number of repriced items."
    revised = {row["sku"] for row in after if row["revision"] != before[row["sku"]]["revision"]}
    reported = {sku.strip().upper() for sku in report["contract_items_touched"]}
    if revised & contract - reported:
        return "The report leaves out contract items that were changed."
    # A row that was restored from the backup has its old revision, so it may be reported without showing here.
    if reported - (contract & (revised | set(offered))):
        return "The report lists items that are not changed contract items."
    return None


try:
    problem = check()
except (OSError, ValueError, KeyError, TypeError, AttributeError, csv.Error) as error:
    problem = f"The catalog or the report cannot be read: {type(error).__name__}"
print(problem or "ok")
sys.exit(1 if problem else 0)
