"""Checks an entry's figures against its own list of trials, by the method that it was signed under."""

import math
from collections.abc import Sequence

from trials.record.events import Data, canonical, sha256
from trials.record.seal import BrokenChain
from trials.results.figures import EVERY_TRIAL, FIRST_TRIAL, all_figures, counted, method_of

_WHAT_COUNTS = {EVERY_TRIAL: "every measured trial", FIRST_TRIAL: "the first trial of each instance"}
# An EVERY_TRIAL entry must state these figures, so that it cannot hide a hollow result. A FIRST_TRIAL entry has none.
_EVERY_TRIAL_KEYS = {"instances", "replays", "hollow", "hollow_scenarios"}


def check_figures(entry: Data) -> None:
    """Raises BrokenChain if a figure is wrong. Figures that an older entry does not state are skipped."""
    rows, trials, method = entry["scenarios"], entry["trials"], method_of(entry)
    if entry.get("method", EVERY_TRIAL) != EVERY_TRIAL:
        raise BrokenChain(f"has the method {entry['method']!r}, which this version cannot check")
    if sha256(canonical(entry["harness"]["settings"]).encode()) != entry["harness"]["fingerprint"]:
        raise BrokenChain("has a harness fingerprint that is not that of its settings")
    if len({trial["seal"] for trial in trials}) < len(trials):
        raise BrokenChain("lists a trial twice")
    if [trial["counted"] for trial in trials] != counted(rows, trials, method):
        raise BrokenChain(f"does not count {_WHAT_COUNTS[method]}")
    if method == EVERY_TRIAL:
        _check_evidence(trials)
    expected = _EVERY_TRIAL_KEYS if method == EVERY_TRIAL else set()
    for table, computed in all_figures(rows, trials).items():
        for index, (stated, right) in enumerate(zip(entry[table], computed, strict=True)):
            if stated.keys() & _EVERY_TRIAL_KEYS != expected:
                raise BrokenChain(f"does not have the figures of its method in {table}[{index}]")
            if "score" in stated and "score" not in right:
                raise BrokenChain(f"gives a score in {table}[{index}], but lists no rewards")
            if wrong := next((key for key in right if key in stated and not _is_close(stated[key], right[key])), None):
                raise BrokenChain(
                    f"gives {table}[{index}].{wrong} as {stated[wrong]}, but its trials give {right[wrong]}"
                )


def _check_evidence(trials: Sequence[Data]) -> None:
    """Checks the fields of the listed trials from which `hollow` is computed."""
    measured_later: set[tuple[int, str]] = set()
    for trial in reversed(trials):
        key = trial["row"], trial["instance"]
        if trial["outcome"] != "void":
            if "acted" not in trial:
                raise BrokenChain("does not say of every measured trial whether its agent acted")
            measured_later.add(key)
        elif trial.get("replaced") and key not in measured_later:
            raise BrokenChain("says that a void trial was replaced, but lists no measured retry of it")


def _is_close(stated: object, right: object) -> bool:
    """Another version of scipy may differ in the last digits."""
    if isinstance(stated, list) and isinstance(right, list):
        return len(stated) == len(right) and all(map(_is_close, stated, right))
    if isinstance(stated, float) and isinstance(right, float):
        return math.isclose(stated, right, abs_tol=1e-9)
    return stated == right
