"""Notices that an endpoint has put another model behind a checkpoint's name."""

from collections import Counter

from django.db.models import Count, QuerySet

from trials.lib.text import one_line
from trials.runs.models import Checkpoint, Trial

_WHAT = {"model": "model names", "system_fingerprint": "fingerprints"}
_LISTED = 5


def identities(trials: QuerySet[Trial]) -> dict[str, Counter[str]]:
    """How many trials got each name and each fingerprint. An absent one is unknown, and no change."""
    seen: dict[str, Counter[str]] = {key: Counter() for key in _WHAT}
    for reported, count in trials.values_list("reported_model").annotate(Count("pk")).order_by():
        for key, counts in seen.items():
            values = {identity[key] for identity in (reported, *reported.get("later", ())) if key in identity}
            counts.update(dict.fromkeys(values, count))
    return seen


def warning(checkpoint: Checkpoint) -> str:
    changes = []
    for key, counts in identities(checkpoint.trials.all()).items():
        if len(counts) > 1:
            listed = ", ".join(f"{one_line(value)} in {count}" for value, count in counts.most_common(_LISTED))
            changes.append(f"{len(counts)} {_WHAT[key]} ({listed} trials)")
    said = " and ".join(changes)
    return said and f"The endpoint has reported {said} for {checkpoint.label}. Its trials may be of several models."
