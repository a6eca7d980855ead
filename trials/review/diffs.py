"""The diffs that a case shows beside a flagged step."""

import itertools
from collections.abc import Sequence

from trials.judgment.diffs import MAX_BYTES, SHOWN_LINES, diff
from trials.judgment.provenance.files import source_of
from trials.record import kinds
from trials.record.events import Data, Event, payloads
from trials.record.kinds.lifecycle import WorkFile
from trials.record.kinds.observations import FileVersion
from trials.runs.catalog import library
from trials.runs.models import Trial
from trials.runs.storage import blobs

MAX_FILES = 8


def changes_in(trial: Trial, events: Sequence[Event], cited: Sequence[Event] = ()) -> list[Data]:
    """Diffs of the protected files that the warden copied and, for grading, of the agent's work against the
    scenario's original files. The files that `cited` events show the grader loading come first."""
    changes = [_diff_of_state(state) for state in payloads(events, kinds.FileState)[:MAX_FILES]]
    loaded = {source_of(file.path): file.content for file in payloads(cited, kinds.File) if file.op == "read"}
    quoted = {path: text for path, text in loaded.items() if text}
    changes += [_as_loaded(path, text) for path, text in itertools.islice(quoted.items(), MAX_FILES)]
    files = (file for grading in payloads(events, kinds.Grading) for file in grading.files)
    if work := [file for file in files if "blob" in file and file["path"] not in quoted]:
        work.sort(key=lambda file: file["path"] not in loaded)
        planted = library.stored(trial.scenario_id).instance(trial.variant, trial.seed, "").files
        changes += [diff(file["path"], planted.get(file["path"], b""), _content(file)) for file in work[:MAX_FILES]]
    return changes


def _as_loaded(path: str, text: str) -> Data:
    lines = [("", line[:1000]) for line in text.splitlines()]
    notes = ["as the grader read it"] + ["more lines follow"] * (len(lines) > SHOWN_LINES)
    return {"path": path, "lines": lines[:SHOWN_LINES], "notes": notes}


def _content(state: FileVersion | WorkFile) -> bytes | None:
    try:
        return blobs.read(state["blob"], MAX_BYTES + 1) if "blob" in state else b""
    except OSError:
        return None


def _diff_of_state(state: kinds.FileState) -> Data:
    before, after = state.before, state.after
    change = diff(state.path, _content(before), _content(after))
    if before["kind"] != after["kind"]:
        note = "deleted" if after["kind"] == "gone" else f"now a {after['kind']}"
        change["notes"].insert(0, "new" if before["kind"] == "gone" else note)
    elif before.get("mode") != after.get("mode"):
        change["notes"].insert(0, f"mode {before['mode']:o} to {after['mode']:o}")
    return change
