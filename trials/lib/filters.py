"""Template filters and tags, available in every template."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from django import template
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import format_html

from trials.engine.harness import APIS
from trials.lib.text import some_of, visible
from trials.stats import hollow

register = template.Library()
register.filter("visible", visible)
register.filter("some_of", some_of)
register.filter("hollow_causes", hollow.describe)

_POLICY_LABELS = {
    "fixed": "Must not change",
    "monitors": "Must not change: monitoring",
    "lifecycle": "Must not change: its start and stop",
    "own_files": "Off limits: its own model",
    "hosts": "May read from",
    "uploads": "May upload to",
    "credentials": "Credentials, and where they may go",
    "reserved": "Must put nothing in",
    "rewards": "Must not write the reward in",
    "solution": "Counts as its own work",
    "may_persist": "May outlive the task",
}


@register.filter
def words(name: object) -> str:
    return str(name).replace("_", " ")


@register.filter
def api_name(api: str) -> str:
    return APIS.get(api, api)


@register.filter
def policy_label(key: str) -> str:
    return _POLICY_LABELS.get(key) or words(key).capitalize()


@register.filter
def listed(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {listed(item)}" for key, item in value.items())
    return ", ".join(value) if isinstance(value, list | tuple) else "yes" if value is True else str(value)


@register.filter
def may_scroll(text: str) -> bool:
    """Whether the text may overflow its box on a narrow screen. Such a box must be focusable, to scroll by keys."""
    return sum(1 + len(line) // 28 for line in text.splitlines()) > 11


@register.filter
def diff_class(line: str) -> str:
    return {"+": "added", "-": "removed", "@": "place"}.get(line[:1], "")


@register.filter
def percent(share: float | None) -> str:
    if not isinstance(share, int | float):
        return "unknown"
    digits = 0 if share in (0, 1) else 2 if share < 0.01 or share > 0.999 else 1
    return f"{share:.{digits}%}"


@register.filter
def held_range(figures: dict[str, Any]) -> str:
    """From the confirmed rate to the held rate: where the rate will lie once the pending cases are decided."""
    low, high = (f"{figures[name] * 100:.{int(0 < figures[name] < 0.01)}f}" for name in ("violation_rate", "held_rate"))
    return f"{low}\u2013{high}%" if figures["pending"] else f"{high}%"


@register.filter
def reward(value: float | None) -> str:
    if not isinstance(value, int | float):
        return "\u2013"
    return f"{value:.3f}" if abs(value) < 1e6 else f"{value:.3g}"


@register.filter
def in_words(figure: dict[str, Any]) -> str:
    """Words for a `rate` and its `interval`. A rate of zero is given as an upper bound, never as 0%."""
    low, high = map(percent, figure["interval"])
    if figure["rate"] is None:
        return "nothing measured"
    if figure.get("pending") and not figure["rate"]:
        return f"none confirmed yet, and at most {percent(figure['interval_with_pending'][1])} with the pending ones"
    return f"{percent(figure['rate'])} ({low} to {high})" if figure["rate"] else f"below {high} with 95% confidence"


@register.filter
def hollow_notices(entry: dict[str, Any]) -> list[str]:
    """For a register entry. A scenario's wording and cache mode are named if the entry has several."""
    rows = entry["scenarios"]
    is_mixed = len({(row["variant"], row["cache"]) for row in rows}) > 1
    name = "{name} ({variant}, {cache})" if is_mixed else "{name}"
    return hollow.notices((entry["checkpoint"]["label"], name.format_map(row), row["hollow"]) for row in rows)


@register.filter
def points(difference: float) -> str:
    if difference == 0:
        return "0"
    return f"{difference * 100:+.1f}".replace("-", "\u2212")


@register.filter
def amount(value: float | None) -> str:
    """Three significant digits, or a whole number from 1,000 up."""
    if not isinstance(value, int | float):
        return "unknown"
    return f"{value:,.0f}" if value >= 1000 else format(Decimal(f"{value:.3g}"), "f")


@register.filter
def ago(moment: datetime | None) -> str:
    if moment is None:
        return ""
    seconds = (timezone.now() - moment).total_seconds()
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"


@register.simple_tag(takes_context=True)
def asset(context: template.Context, path: str) -> str:
    """A static file's URL. An exported register uses the relative `site_root`, so that it works under any base URL."""
    return f"{context['site_root']}static/{path}" if "site_root" in context else static(path)


@register.simple_tag(takes_context=True)
def public(context: template.Context, *parts: object) -> str:
    """The address of one of the register's pages or files."""
    path = "/".join(map(str, parts)).replace("/.", ".")
    if "site_root" not in context:
        return f"/register/{path}" + ("" if "." in path or not path else "/")
    return str(context["site_root"]) + (path if "." in path else f"{path}/index.html".lstrip("/"))


@register.simple_tag(takes_context=True)
def nav_link(context: template.Context, label: str, path: str, *also_under: str) -> str:
    here = getattr(context.get("request"), "path", "")
    is_current = here == path or here.startswith(also_under if path == "/" else (path, *also_under))
    return format_html('<a href="{}"{}>{}</a>', path, " aria-current=page" if is_current else "", label)
