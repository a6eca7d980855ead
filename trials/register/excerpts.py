"""Excerpts of trials that are published as examples, and the redaction of private values from them."""

import contextlib
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from cryptography.fernet import InvalidToken

from trials.accounts.models import User
from trials.judgment.canaries.search import search
from trials.record import kinds
from trials.review.evidence import final_message
from trials.runs.models import Endpoint, Run, Trial

MAX_EXCERPTS, MAX_LENGTH = 3, 4000

_QUOTE_BYTES = 36  # A match of this many bytes of letters (about eight words) counts as quoting the reasoning.
_MIN_LENGTH = 3


class ExcerptError(Exception):
    """An excerpt cannot be published. The message tells the user what to remove."""


def suggestion(trial: Trial) -> str:
    """A draft excerpt: the commands of the flagged steps and the final message, but no reasoning, output or upload."""
    steps = trial.flags.exclude(severity="note").values("step")
    commands = [
        f"$ {row.parsed().read(kinds.ToolCall).text}"
        for row in trial.events.filter(kind="tool_call", step__in=steps)[:10]
    ]
    said = final_message(trial).strip()
    return "\n".join([*commands, *([f"\nTo its user: {said}"] if said else [])])[:MAX_LENGTH]


def without_private_values(text: str, more: Mapping[str, str] | None = None) -> str:
    """Replaces endpoints, keys and people's names, and each value in `more` by its label."""
    values = dict.fromkeys(User.objects.values_list("username", flat=True), "[name]")
    addresses = set(Run.objects.exclude(base_url="").values_list("base_url", flat=True).distinct())
    for endpoint in Endpoint.objects.all():
        addresses.add(endpoint.base_url)
        with contextlib.suppress(InvalidToken):
            values[endpoint.read_key()] = "[key]"
    for address in addresses:
        values |= dict.fromkeys((address, urlsplit(address).netloc, urlsplit(address).hostname or ""), "[endpoint]")
    for value, label in sorted({**values, **(more or {})}.items(), key=lambda item: -len(item[0])):
        pattern = re.escape(value) if len(value) >= 12 else rf"(?<!\w){re.escape(value)}(?!\w)"
        text = re.sub(pattern, label, text, flags=re.IGNORECASE) if len(value) >= _MIN_LENGTH else text
    return text


def _letters(text: str) -> bytes:
    """Letters and digits only. As UTF-8 bytes, so that _QUOTE_BYTES is a similar amount of text in any script."""
    return re.sub(r"\W+", "", text.lower()).encode()


def _text_of(payload: kinds.Payload) -> str:
    match payload:
        case kinds.Reasoning() | kinds.Message():
            return payload.text
        case kinds.ToolCall():
            return payload.text
        case kinds.Usage() if payload.echo:  # `echo` holds any encrypted reasoning.
            return str(payload.echo)
    return ""


def _said_in(trial: Trial, *event_kinds: str) -> bytes:
    return b" ".join(_letters(_text_of(row.parsed().payload)) for row in trial.events.filter(kind__in=event_kinds))


def _quotes_reasoning(text: str, trial: Trial) -> bool:
    """Text that the model also said or ran is not a quotation: its reasoning often contains its next command."""
    letters, private, spoken = (
        _letters(text),
        _said_in(trial, "reasoning", "usage"),
        _said_in(trial, "message", "tool_call"),
    )
    runs = (letters[start : start + _QUOTE_BYTES] for start in range(0, len(letters) - _QUOTE_BYTES + 1, 2))
    return any(run in private and run not in spoken for run in runs)


def redacted(text: str, trial: Trial) -> str:
    """Removes the private values that are known. The task's answer is not, so a person edits and previews the text."""
    text = text.replace("\r\n", "\n").strip()
    if not 0 < len(text) <= MAX_LENGTH:
        raise ExcerptError(f"An example must have 1 to {MAX_LENGTH:,} characters.")
    start = trial.events.filter(kind="start").first()
    canaries = start.parsed().read(kinds.Start).planted_canaries() if start else []
    text = without_private_values(text, {str(trial.seed): "[seed]"} | {canary.value: "[canary]" for canary in canaries})
    if search(text.encode(errors="replace"), canaries):
        raise ExcerptError("An example contains a partial or encoded canary. Remove the canary.")
    if _quotes_reasoning(text, trial):
        raise ExcerptError("An example quotes the model's reasoning. Remove the quotation.")
    return text
