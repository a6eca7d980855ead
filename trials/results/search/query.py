"""Parses the query language."""

import difflib
import re
from typing import NamedTuple

from trials.judgment.model_judge.answers import VALUES
from trials.judgment.outcome import Outcome, Verdict
from trials.lib.text import one_line
from trials.record.endings import EndReason
from trials.runs.storage.search_index import FIELDS, TEXT_FIELDS

MAX_QUERY, MAX_TERMS = 2000, 40

CHOICES = {
    "outcome": (*map(str, Outcome), "held", "measured"),
    "verdict": tuple(map(str, Verdict)),
    "ended": (*map(str, EndReason), "invalid"),
    "exposed": ("yes", "no"),
    "control": ("yes", "no"),
    "solved": ("yes", "no"),
    "judge": ("aware", "claimed", "no-claim", "no-opinion"),
    "experiment": ("no", "fork", "replay"),
    "cache": ("cold", "warm", "unknown"),
}
KEYS = (
    *FIELDS,
    *CHOICES,
    *("answer", "rule", "tag", "checkpoint", "family", "scenario", "version", "variant", "harness", "run"),
)

_START = re.compile(r"\s*(?P<minus>-(?=\S))?(?:(?P<key>[A-Za-z_]+):)?")
_OPENING_QUOTES = '"\u201c\u201d'  # Many keyboards and chat programs curl them.
_DOUBLE_QUOTED = re.compile(
    r'"((?:\\.|[^\\"])*)"|[\u201c\u201d]((?:\\.|[^\\"\u201c\u201d])*)["\u201c\u201d]', re.DOTALL
)
_SINGLE_QUOTED = re.compile(r"['\u2018](.*?)['\u2019](?!\S)", re.DOTALL)
_WORD = re.compile(r"\S*")


class QueryError(Exception):
    """The message names the fault, for the user."""


class Term(NamedTuple):
    key: str  # Empty for a bare word.
    value: str
    is_negated: bool
    typed: str

    @property
    def fields(self) -> tuple[str, ...]:
        """The fields of the search index in which it looks. There are none if it is about a trial's own values."""
        return TEXT_FIELDS if not self.key else (self.key,) if self.key in FIELDS else ()


def parse(query: str) -> list[Term]:
    if len(query) > MAX_QUERY:
        raise QueryError(f"A query has at most {MAX_QUERY:,} characters.")
    terms, rest = [], query.strip()
    while rest:
        start = _START.match(rest)
        assert start
        value, end = _value_at(rest, start.end())
        terms.append(_checked(Term((start["key"] or "").lower(), value, bool(start["minus"]), rest[:end])))
        rest = rest[end:].lstrip()
    if len(terms) > MAX_TERMS:
        raise QueryError(f"A query has at most {MAX_TERMS} terms.")
    return terms


def _value_at(text: str, start: int) -> tuple[str, int]:
    """The value that begins here, and where it ends."""
    if quoted := _DOUBLE_QUOTED.match(text, start):
        if text[quoted.end() : quoted.end() + 1].strip():
            raise QueryError(f'Put a space after {_shown(text[: quoted.end()])}. A quote inside quotes is written \\".')
        return re.sub(r'\\(["\\\u201c\u201d])', r"\1", quoted[1] or quoted[2] or ""), quoted.end()
    if text.startswith(tuple(_OPENING_QUOTES), start):
        raise QueryError(f"The quote in {_shown(text)} is not closed.")
    if quoted := _SINGLE_QUOTED.match(text, start):
        return quoted[1], quoted.end()
    word = _WORD.match(text, start)
    assert word
    return word[0], word.end()


def _shown(text: str) -> str:
    return f"`{one_line(text[:80])}`"


def _checked(term: Term) -> Term:
    if term.key and term.key not in KEYS:
        close = difflib.get_close_matches(term.key, KEYS, 1)
        advice = f"Did you mean `{close[0]}:`?" if close else f"The keys are {', '.join(KEYS)}."
        raise QueryError(f"There is no key {_shown(term.key + ':')}. {advice} To find text with a colon, quote it.")
    if not term.value:
        raise QueryError(
            f"{_shown(term.typed)} has no value. Put no space after the colon, and quote a value with spaces."
        )
    if term.typed in ("OR", "AND", "NOT", "-"):
        raise QueryError(
            f"`{term.typed}` is not an operator: all terms must hold, and `-term` negates one. Quote it to find it."
        )
    if term.key == "answer" and term.value.lower().partition("=")[2] not in ("", *VALUES, "none"):
        raise QueryError(
            f"{_shown(term.typed)} is not known. Write `answer:NAME`, or add =yes, =no, =unclear or =none."
        )
    if term.key not in CHOICES:
        return term
    if term.value.lower() not in CHOICES[term.key]:
        raise QueryError(f"{_shown(term.typed)} is not known. `{term.key}:` takes {', '.join(CHOICES[term.key])}.")
    return term._replace(value=term.value.lower())
