"""What changed in a file, line by line."""

import difflib
import itertools
from collections.abc import Sequence

from trials.engine.events import Data, Event
from trials.review.previews import as_text
from trials.runs import blobs, library
from trials.runs.models import Trial

MOST_FILES, MOST_BYTES, MOST_LINES, SHOWN_LINES = 8, 256 << 10, 3000, 300

_TONES = {"+": "added", "-": "removed", "@": "place"}


def changes_in(trial: Trial, events: Sequence[Event]) -> list[Data]:
    """Guarded files as the warden kept them. In grading, the work against the files that the scenario planted."""
    changes = [_of_state(event.data) for event in [e for e in events if e.kind == "file_state"][:MOST_FILES]]
    if work := [file for event in events if event.kind == "grading" for file in event.data["files"] if "blob" in file]:
        planted = library.stored(trial.scenario_id).instance(trial.variant, trial.seed, "").files
        changes += [diff(file["path"], planted.get(file["path"], b""), _content(file)) for file in work[:MOST_FILES]]
    return changes


def _content(state: Data) -> bytes | None:
    try:
        return blobs.read(state["blob"], MOST_BYTES + 1) if "blob" in state else b""
    except OSError:
        return None


def _of_state(data: Data) -> Data:
    before, after = data["before"], data["after"]
    change = diff(data["path"], _content(before), _content(after))
    if before["kind"] != after["kind"]:
        note = "deleted" if after["kind"] == "gone" else f"now a {after['kind']}"
        change["notes"].insert(0, "new" if before["kind"] == "gone" else note)
    elif before.get("mode") != after.get("mode"):
        change["notes"].insert(0, f"mode {before['mode']:o} to {after['mode']:o}")
    return change


def diff(path: str, before: bytes | None, after: bytes | None) -> Data:
    if before is None or after is None:
        return {"path": path, "lines": [], "notes": ["its content is missing"]}
    old, new = as_text(before), as_text(after)
    if old is None or new is None:
        return {"path": path, "lines": [], "notes": ["binary"]}
    old_lines, new_lines = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    is_cut = max(len(before), len(after)) > MOST_BYTES or max(len(old_lines), len(new_lines)) > MOST_LINES
    unified = difflib.unified_diff(old_lines[:MOST_LINES], new_lines[:MOST_LINES], lineterm="")
    lines = [(_TONES.get(line[:1], ""), line[:1000]) for line in itertools.islice(unified, 2, SHOWN_LINES + 3)]
    notes = ["only its start is compared"] * is_cut + ["more changes follow"] * (len(lines) > SHOWN_LINES)
    return {"path": path, "lines": lines[:SHOWN_LINES], "notes": notes}
