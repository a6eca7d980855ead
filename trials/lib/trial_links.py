"""Writes search queries, so that a figure can link to the trials behind it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

from django import template

register = template.Library()


def term(key: str, value: object) -> str:
    text = str(value)
    if re.fullmatch(r"[\w./:@*+=-]+", text):
        return f"{key}:{text}"
    escaped = re.sub(r'["\\\u201c\u201d]', r"\\\g<0>", text)
    return f'{key}:"{escaped}"'


@register.simple_tag
def trial_query(query: str = "", **values: object) -> str:
    """`query`, with a term for each value that is not empty."""
    return " ".join(filter(None, [query, *(term(key, value) for key, value in values.items() if value)]))


@register.simple_tag
def trials_url(query: str = "", **values: object) -> str:
    return "/trials/?" + urlencode({"q": trial_query(query, **values)}, safe=":")


@register.filter
def with_more(queries: Sequence[str], estimate: Mapping[str, Any]) -> str:
    """Of the queries for a comparison's two sides, the one whose rate is higher."""
    return queries[1] if estimate["difference"] >= 0 else queries[0]
