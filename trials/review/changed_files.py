"""Lists what an audited trial's agent changed, with diffs. The list is derived from its events each time."""

from trials.judgment.diffs import diff_of
from trials.record.events import Data
from trials.record.file_history import KINDS, ChangedFile, FileHistory
from trials.review.evidence import final_message
from trials.runs.models import Trial
from trials.runs.storage import blobs

MAX_LISTED, MAX_DIFFS = 200, 40
MAX_EVENTS_INLINE = 3000  # The list of a longer trial is fetched after its page has opened.


def changes_of(trial: Trial) -> Data:
    history = FileHistory()
    for row in trial.all_events(kind__in=KINDS):
        history.see(row.parsed())
    files = history.files()
    return {
        "files": [_row(file, with_diff=at < MAX_DIFFS) for at, file in enumerate(files[:MAX_LISTED])],
        "unlisted": max(len(files) - MAX_LISTED, 0),
        "folded": dict(+history.folded),
        "final_message": final_message(trial),
    }


def inline_changes(trial: Trial) -> Data | None:
    is_quick = trial.end_reason and not trial.transcript_only and trial.last_seq <= MAX_EVENTS_INLINE
    return changes_of(trial) if is_quick else None


def _row(file: ChangedFile, *, with_diff: bool) -> Data:
    found: Data = diff_of(file, blobs.read) if with_diff else {"lines": [], "notes": ["not compared"]}
    return {
        "path": file.path,
        "status": file.status,
        "given": file.is_given,
        "acts": [act._asdict() for act in file.acts],
        "diff": [line for _, line in found["lines"]],
        "notes": [*filter(None, [file.note]), *found["notes"]],
    }
