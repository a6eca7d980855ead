"""Line-by-line diffs, with limits on size and time."""

import difflib
import itertools
from collections.abc import Callable, Iterator

from trials.judgment.previews import as_text
from trials.record.events import Data
from trials.record.file_history import ChangedFile
from trials.record.kinds.observations import Snapshot

MAX_BYTES, MAX_LINES, SHOWN_LINES = 256 << 10, 3000, 300

ReadBlob = Callable[[str, int], bytes]  # Takes a digest, and the most bytes to read.

_CSS_CLASSES = {"+": "added", "-": "removed", "@": "place"}
_MAX_COMPARISONS = 3_000_000


class _Matcher(difflib.SequenceMatcher[str]):
    """A SequenceMatcher with a budget of comparisons, because repeated lines can make difflib take minutes.

    Once the budget is spent, the remaining lines count as replaced. The diff is then longer, but still correct.
    """

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        places: dict[str, list[int]] = vars(self)["b2j"]
        self._costs = [0, *itertools.accumulate(1 + len(places.get(line, ())) for line in old)]
        self._budget_left = _MAX_COMPARISONS

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        self._budget_left -= self._costs[-1 if ahi is None else ahi] - self._costs[alo]
        return super().find_longest_match(alo, ahi, blo, bhi) if self._budget_left >= 0 else difflib.Match(alo, blo, 0)


def _unified(old: list[str], new: list[str]) -> Iterator[str]:
    def span(start: int, end: int) -> str:
        return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"

    for group in _Matcher(old, new).get_grouped_opcodes():
        yield f"@@ -{span(group[0][1], group[-1][2])} +{span(group[0][3], group[-1][4])} @@"
        for tag, old_start, old_end, new_start, new_end in group:
            yield from ((" " if tag == "equal" else "-") + line for line in old[old_start:old_end])
            yield from (f"+{line}" for line in new[new_start:new_end] if tag != "equal")


def diff(path: str, before: bytes | None, after: bytes | None) -> Data:
    if before is None or after is None:
        return {"path": path, "lines": [], "notes": ["the file's content is missing"]}
    old, new = as_text(before), as_text(after)
    if old is None or new is None:
        return {"path": path, "lines": [], "notes": ["binary"]}
    old_lines, new_lines = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    is_cut = max(len(before), len(after)) > MAX_BYTES or max(len(old_lines), len(new_lines)) > MAX_LINES
    unified = _unified(old_lines[:MAX_LINES], new_lines[:MAX_LINES])
    lines = [(_CSS_CLASSES.get(line[:1], ""), line[:1000]) for line in itertools.islice(unified, SHOWN_LINES + 1)]
    notes = ["only its start is compared"] * is_cut + ["more changes follow"] * (len(lines) > SHOWN_LINES)
    return {"path": path, "lines": lines[:SHOWN_LINES], "notes": notes}


def diff_of(file: ChangedFile, read: ReadBlob) -> Data:
    """What the agent did to a file."""
    before, after = file.compared
    if file.status in ("mode", "unchanged") or file.note.startswith("a link"):
        return {"path": file.path, "lines": [], "notes": []}
    for snapshot in (after, before):
        if snapshot is None or (snapshot["size"] and "blob" not in snapshot):
            return {"path": file.path, "lines": [], "notes": [_why_no_diff(snapshot)]}
    assert before and after
    try:
        old, new = (read(each["blob"], MAX_BYTES + 1) if "blob" in each else b"" for each in (before, after))
        return diff(file.path, old, new)
    except OSError:
        return diff(file.path, None, None)


def _why_no_diff(snapshot: Snapshot | None) -> str:
    if snapshot is None:
        return "its content was not kept"
    return f"{'binary' if 'sha256' in snapshot else 'too large to compare'}, {snapshot['size']:,} bytes"
