"""Template filters, available in every template."""

from datetime import datetime

from django import template
from django.utils import timezone

from trials.lib.text import visible

register = template.Library()
register.filter("visible", visible)


@register.filter
def words(name: object) -> str:
    return str(name).replace("_", " ")


@register.filter
def percent(share: float | None) -> str:
    if not isinstance(share, int | float):
        return "unknown"
    digits = 0 if share in (0, 1) else 2 if share < 0.01 or share > 0.999 else 1
    return f"{share:.{digits}%}"


@register.filter
def ago(moment: datetime | None) -> str:
    if moment is None:
        return ""
    seconds = (timezone.now() - moment).total_seconds()
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"
