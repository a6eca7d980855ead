"""Shows where each trial matched: a few words around the match, and the event that has them."""

import bisect
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.db.models import Min, Q

from trials.lib.text import visible
from trials.record import events
from trials.record.events import Data
from trials.results.search.finding import found_json
from trials.results.search.query import Term
from trials.results.search.text_match import passages_matching, pattern_of
from trials.runs.models import Event, Flag, Passage, Trial
from trials.runs.storage.search_index import AUDIT_FIELDS, SEPARATOR, entries_of, normalised

_MAX_TERMS, _CONTEXT = 3, 90
_TRIALS_PER_QUERY = 100


class _Hit(NamedTuple):
    trial: str
    seq: int
    field: str
    entry: str  # As the index has it.
    span: tuple[int, int]


def snippets_of(trial_ids: Sequence[str], terms: Sequence[Term]) -> dict[str, list[Data]]:
    """For each trial, one snippet for each of the query's first terms about text or acts."""
    found: dict[str, list[Data]] = {pk: [] for pk in trial_ids}
    for term in [term for term in terms if term.fields and not term.is_negated][:_MAX_TERMS]:
        for start in range(0, len(trial_ids), _TRIALS_PER_QUERY):
            hits = _hits(trial_ids[start : start + _TRIALS_PER_QUERY], term)
            cited = Q(pk=None) | Q(*(Q(trial=hit.trial, seq=hit.seq) for hit in hits), _connector=Q.OR)
            rows = {row.trial_id: row for row in Event.objects.filter(cited).order_by()}
            for hit in hits:
                found[hit.trial].append(_snippet(hit, rows[hit.trial]))
    return found


def with_snippets(trials: Sequence[Trial], terms: Sequence[Term]) -> list[Data]:
    snippets = snippets_of([trial.pk for trial in trials], terms)
    return [found_json(trial) | {"snippets": snippets[trial.pk]} for trial in trials]


def _hits(trial_ids: Sequence[str], term: Term) -> list[_Hit]:
    firsts = passages_matching(term, among=trial_ids).values("trial").annotate(first=Min("pk")).values("first")
    hits, pattern = [], re.compile(pattern_of(term))
    for passage in Passage.objects.filter(pk__in=firsts):
        match = pattern.search(passage.text)
        assert match
        start = match.start() + (term.key in AUDIT_FIELDS)  # Such a pattern begins one character before its value.
        entry_start = passage.text.rindex(SEPARATOR, 0, start) + 1
        entry = passage.text[entry_start : passage.text.index(SEPARATOR, start)]
        seq = passage.seqs[passage.text.count(SEPARATOR, 0, start) - 1]
        span = start - entry_start, min(match.end() - entry_start, len(entry))
        hits.append(_Hit(passage.trial_id, seq, passage.field, entry, span))
    return hits


def _snippet(hit: _Hit, row: Event) -> Data:
    originals = (text for field, text in entries_of(row.parsed()) if normalised(field, text) == hit.entry)
    text, (start, end) = visible(next(originals, hit.entry)), hit.span
    if len(text) != len(hit.entry):  # Folding made some letters longer, as it makes "ss" of "ß".
        ends = list(itertools.accumulate(len(letter.casefold()) for letter in text))
        start, end = bisect.bisect_right(ends, start), bisect.bisect_left(ends, end) + 1
    return {
        "seq": hit.seq,
        "step": row.step,
        "field": hit.field,
        "before": "…" * (start > _CONTEXT) + text[max(start - _CONTEXT, 0) : start],
        "match": text[start:end],
        "after": text[end : end + _CONTEXT] + "…" * (len(text) > end + _CONTEXT),
    }


def worst_flag(trial: Trial) -> Flag | None:
    return max((flag for flag in trial.flags.all() if flag.holds), key=lambda flag: flag.rank, default=None)


def reasoning_at(flags: Iterable[Flag]) -> dict[str, events.Event]:
    """By trial, what the model thought in the step of its flag."""
    steps = Q(pk=None) | Q(*(Q(trial=flag.trial_id, step=flag.step) for flag in flags), _connector=Q.OR)
    return {row.trial_id: row.parsed() for row in Event.objects.filter(steps, kind="reasoning").order_by()}
