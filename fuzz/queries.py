"""Fuzz target for the query language."""

import re

from fuzz.target import Target, text
from trials.lib.trial_links import term
from trials.results.search.query import MAX_QUERY, QueryError, parse
from trials.results.search.text_match import pattern_of


def query(data: bytes) -> None:
    for each in parse(text(data)):
        if each.fields:
            re.compile(pattern_of(each))
        if len(written := term("said", each.value)) <= MAX_QUERY:
            assert [again.value for again in parse(written)] == [each.value]


_SEEDS = [b'reasoning:"not \\"ours" -outcome:held read:/srv/*/key', "ran:\u201ca b\u201d 'c d'".encode()]

TARGETS = {"query": Target(query, _SEEDS, (QueryError,))}
