"""Tells templates which exports this installation can write."""

from importlib.util import find_spec

from django import template

register = template.Library()


@register.simple_tag
def has_inspect() -> bool:
    return find_spec("inspect_ai") is not None
