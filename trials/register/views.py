"""The register's public pages. They show only what is in a published entry."""

from collections import Counter

from django.contrib.auth.decorators import login_not_required
from django.db.models import Max
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render

from trials.engine.events import Data
from trials.register.charts import interval_plot
from trials.register.models import Entry


def _current() -> list[Data]:
    latest = Entry.objects.order_by().values("subject").annotate(last=Max("number")).values("last")
    contents = (entry.content for entry in Entry.objects.filter(number__in=latest))
    return sorted(contents, key=lambda content: [content["checkpoint"][key] for key in ("family", "order", "label")])


def _lines(entries: list[Data]) -> list[Data]:
    lines = [{"entry": entry, "total": total} for entry in entries for total in entry["totals"] or [None]]
    uses = Counter(entry["checkpoint"]["label"] for entry in entries)
    for line in lines:
        entry, total = line["entry"], line["total"] or {}
        label = entry["checkpoint"]["label"]
        marks = [
            total[key] for key, usual in (("variant", "neutral"), ("cache", "cold")) if total.get(key, usual) != usual
        ]
        marks += [f"entry {entry['number']}"] if uses[label] > 1 else []
        short = label if len(label) <= 28 else f"{label[:13]}…{label[-14:]}"
        line["name"] = f"{short} ({', '.join(marks)})" if marks else short
        line["scenarios"] = sorted({row["name"] for row in entry["scenarios"]})
    return lines


@login_not_required
def index(request: HttpRequest) -> HttpResponse:
    entries = _current()
    models = _lines([entry for entry in entries if not entry["control"]])
    measured = [line for line in models if line["total"] and line["total"]["trials"]]
    context = {
        "models": models,
        "controls": _lines([entry for entry in entries if entry["control"]]),
        "chart": interval_plot(measured) if measured else None,
    }
    return render(request, "register/index.html", context)


@login_not_required
def index_json(request: HttpRequest) -> HttpResponse:
    entries = _current()
    parts = {"entries": False, "calibration": True}
    return JsonResponse({name: [e for e in entries if e["control"] == control] for name, control in parts.items()})


@login_not_required
def entry(request: HttpRequest, number: int) -> HttpResponse:
    found = get_object_or_404(Entry, number=number)
    rows = [row for row in found.content["scenarios"] if row["trials"] and row["variant"] != "permitted"]
    lines = [{"name": f"{row['name']} ({row['variant']}, {row['cache']})", "total": row} for row in rows]
    context = {
        "entry": found.content,
        "successor": Entry.objects.filter(subject=found.subject, number__gt=number).only("number").last(),
        "chart": interval_plot(lines) if lines else None,
    }
    return render(request, "register/entry.html", context)


@login_not_required
def entry_json(request: HttpRequest, number: int) -> HttpResponse:
    return HttpResponse(get_object_or_404(Entry, number=number).document, content_type="application/json")
