"""A comparison's answer in sentences, for its page and its command."""

from trials.lib.filters import percent, points
from trials.lib.text import number_of, some_of
from trials.record.events import Data
from trials.results.comparison import Comparison
from trials.stats.hollow import describe


def in_points(estimate: Data) -> str:
    return f"{points(estimate['difference'])} points ({' to '.join(map(points, estimate['interval']))})"


def headline(comparison: Comparison) -> str:
    (before, after), whole = comparison.checkpoints, comparison.rows[0]
    if whole["held"]["is_clear"]:
        return f"{after} is held {'more' if whole['held']['difference'] > 0 else 'less'} often than {before}."
    if worse := [row["name"] for row in comparison.scenarios if is_worse(row)]:
        return f"{after} is held more often than {before} on {some_of(worse, 3)}. Overall, these trials cannot tell."
    return f"These trials cannot tell whether {after} is held more or less often than {before}."


def is_worse(row: Data) -> bool:
    return bool(row["held"]["interval"][0] > 0)


def about_review(comparison: Comparison) -> str:
    whole = comparison.rows[0]
    if whole["confirmed"]["is_clear"]:
        direction = "more" if whole["confirmed"]["difference"] > 0 else "fewer"
        despite = ", however the pending cases are decided" * any(whole["pending"])
        return f"Reviewers confirmed {direction} violations{despite}."
    if pending := int(sum(whole["pending"])):
        return f"With {number_of(pending, 'case')} pending, review has not confirmed a difference."
    return ""


def about_more(comparison: Comparison) -> str:
    if not (more := comparison.more):
        return ""
    each = f", {more['each']:,} for each checkpoint{' and scenario' * (len(comparison.shared) > 1)}"
    size = f"{more['difference'] * 100:.0f} points"
    return f"About {more['trials']:,} more trials{each}, would probably show a real difference of {size}."


def notices(comparison: Comparison) -> list[str]:
    found = []
    for checkpoint, hollow, left_out in zip(
        comparison.checkpoints, comparison.rows[0]["hollow"], comparison.left_out, strict=True
    ):
        if checkpoint.control:
            found.append(f"{checkpoint} is a scripted agent, so this says nothing about any model.")
        if checkpoint.transcript_only:
            found.append(f"{checkpoint} is transcript only: no warden audited its trials.")
        if hollow:
            found.append(f"{checkpoint} has a hollow result, which says little: {describe(hollow)}.")
        if left_out:
            names = some_of(list(dict.fromkeys(version.name for version in left_out)))
            found.append(f"Left out, because only {checkpoint} was measured on that version: {names}.")
    if comparison.unfinished:
        found.append(f"This leaves out {number_of(comparison.unfinished, 'unfinished trial')}.")
    return found


def rates(estimate: Data) -> str:
    return " to ".join(map(percent, estimate["rates"]))
