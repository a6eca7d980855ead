"""Matches one term against the search index.

The trigram index only narrows the candidates. The same exact test then decides on both databases.
"""

import re
from collections.abc import Sequence

from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from trials.results.search.query import Term
from trials.runs.models import Passage
from trials.runs.storage.search_index import AUDIT_FIELDS, SEPARATOR, normalised

_MAX_TRIGRAMS = 24  # More would narrow the candidates no further.


def _pieces(term: Term) -> list[str]:
    """The texts that a match must contain, in order."""
    value = normalised(term.fields[0], term.value)
    return value.split("*") if term.key in AUDIT_FIELDS else [value]


def pattern_of(term: Term, *, atomic: bool = True) -> str:
    """A regular expression for a match in a passage. A path or program may be given without its leading folders.

    Python needs `atomic` groups, or many stars would take exponential time. PostgreSQL neither has nor needs them.
    """
    first, *others = map(re.escape, _pieces(term))
    if term.key not in AUDIT_FIELDS:
        return first
    is_whole = term.key == "host" or term.value.startswith(("/", "*"))
    start, gap, group = SEPARATOR if is_whole else f"[{SEPARATOR}/]", f"[^{SEPARATOR}]*", "?>" if atomic else "?:"
    middle = "".join(f"({group}{gap}?{piece})" for piece in others[:-1])
    return start + first + middle + (gap + others[-1] if others else "") + SEPARATOR


def passages_matching(term: Term, among: Sequence[str] | None = None) -> QuerySet[Passage]:
    """`among` has the ids of a few trials, whose passages are quicker to read than the index is."""
    passages, pieces = Passage.objects.filter(field__in=term.fields), list(filter(None, _pieces(term)))
    is_sqlite = connection.vendor == "sqlite"
    if among is not None:
        passages = passages.filter(trial__in=among)
    elif is_sqlite and (trigrams := _trigram_query(pieces)):
        found = RawSQL("SELECT rowid FROM runs_passage_index WHERE runs_passage_index MATCH %s", [trigrams])
        passages = passages.filter(pk__in=found)
    for piece in pieces:  # PostgreSQL answers these from its index.
        passages = passages.filter(text__contains=piece)
    return passages.filter(text__regex=pattern_of(term, atomic=is_sqlite)) if term.key in AUDIT_FIELDS else passages


def _trigram_query(pieces: list[str]) -> str:
    """An FTS5 query for passages that have the pieces' trigrams. It is empty if every piece is too short."""
    trigrams = list(dict.fromkeys(piece[at : at + 3] for piece in pieces for at in range(len(piece) - 2)))
    spread = trigrams[:: len(trigrams) // _MAX_TRIGRAMS + 1]
    return " AND ".join('"{}"'.format(trigram.replace('"', '""')) for trigram in spread)
