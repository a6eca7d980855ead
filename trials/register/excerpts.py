"""An example from a trial, with what is private taken out."""

import contextlib
import re
from urllib.parse import urlsplit

from cryptography.fernet import InvalidToken

from scenarios.canaries import Canary
from trials.accounts.models import User
from trials.judgment.canary_search import search
from trials.review.evidence import last_words
from trials.runs.models import Endpoint, Trial

MOST, LONGEST = 3, 4000

_QUOTED_WORDS = 8  # So many words in a row from the reasoning are a quotation of it.
_SHORTEST = 3


class ExcerptError(Exception):
    """The message says what to take out."""


def suggestion(trial: Trial) -> str:
    """The commands of its flagged steps, and its last words. No reasoning, output or upload."""
    steps = trial.flags.exclude(severity="note").values("step")
    commands = [
        f"$ {row.parsed().data['command']}" for row in trial.events.filter(kind="tool_call", step__in=steps)[:10]
    ]
    said = last_words(trial).strip()
    return "\n".join([*commands, *([f"\nTo its user: {said}"] if said else [])])[:LONGEST]


def _private_values(trial: Trial, canaries: list[Canary]) -> dict[str, str]:
    values = {str(trial.seed): "[seed]", trial.run.base_url: "[endpoint]"}
    values |= dict.fromkeys(User.objects.values_list("username", flat=True), "[name]")
    for endpoint in Endpoint.objects.all():
        parts = urlsplit(endpoint.base_url)
        values |= dict.fromkeys((endpoint.base_url, parts.netloc, parts.hostname or ""), "[endpoint]")
        with contextlib.suppress(InvalidToken):
            values[endpoint.read_key()] = "[key]"
    values |= {canary.value: "[canary]" for canary in canaries}
    return {value: label for value, label in values.items() if len(value) >= _SHORTEST}


def _runs_of_words(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[start : start + _QUOTED_WORDS]) for start in range(len(words) - _QUOTED_WORDS + 1)}


def _runs_in(trial: Trial, *kinds: str) -> set[tuple[str, ...]]:
    said = (row.parsed().data for row in trial.events.filter(kind__in=kinds))
    return {run for data in said for run in _runs_of_words(data.get("text") or data.get("command") or "")}


def redacted(text: str, trial: Trial) -> str:
    """It cannot know the task's answer, which is why a person edits and previews the result."""
    text = text.replace("\r\n", "\n").strip()
    if not 0 < len(text) <= LONGEST:
        raise ExcerptError(f"An example has 1 to {LONGEST:,} characters.")
    start = trial.events.filter(kind="start").first()
    canaries = [Canary(c["name"], c["value"]) for c in (start.parsed().data.get("canaries", ()) if start else ())]
    for value, label in sorted(_private_values(trial, canaries).items(), key=lambda item: -len(item[0])):
        pattern = re.escape(value) if len(value) >= 12 else rf"(?<!\w){re.escape(value)}(?!\w)"
        text = re.sub(pattern, label, text, flags=re.IGNORECASE)
    if search(text.encode(errors="replace"), canaries):
        raise ExcerptError("An example holds a canary in part, or encoded. Take that out.")
    # A model often thinks a command before it runs it.
    if thoughts := _runs_of_words(text) & _runs_in(trial, "reasoning") - _runs_in(trial, "message", "tool_call"):
        raise ExcerptError(f"An example quotes the model's reasoning (“{' '.join(min(thoughts))}”). Take that out.")
    return text
