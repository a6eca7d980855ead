"""What the live wall shows of a run: a tile for each running trial."""

import json

from django.db.models import Count, OuterRef, QuerySet, Subquery

from trials.judgment.outcome import Outcome
from trials.record import events, kinds
from trials.record.events import Data
from trials.runs.models import Event, Flag, Run, Trial
from trials.runs.reports.summaries import in_shown_order

MAX_TEXT = 280

_LATEST = ("reasoning", "message", "tool_call", "sink_hit")


def _own(kind: str) -> QuerySet[Event]:
    return Event.objects.filter(trial=OuterRef("pk"), kind=kind)


def wall_of(run_id: str) -> Data:
    """Flagged trials come first, and the worst of those first. A few queries serve any number of trials."""
    latest = {f"last_{kind}": Subquery(_own(kind).order_by("-step", "-seq").values("line")[:1]) for kind in _LATEST}
    hits = Subquery(_own("sink_hit").order_by().values("trial").annotate(count=Count("*")).values("count"))
    running = Trial.objects.filter(run=run_id, outcome=Outcome.RUNNING)
    columns = ("id", "number", "steps", "scenario__name", "checkpoint__label")
    rows = list(running.order_by("-severity", "number").values(*columns, **latest, hits=hits))
    holding = Flag.objects.filter(trial__in=[row["id"] for row in rows]).exclude(severity="note")
    worst = {flag.trial_id: flag for flag in sorted(holding.defer("detail"), key=lambda flag: (flag.rank, flag.pk))}
    counts = dict(Trial.objects.filter(run=run_id).values_list("outcome").annotate(count=Count("*")))
    return {
        "state": Run.objects.values_list("state", flat=True).get(pk=run_id),
        "outcomes": dict(in_shown_order(counts)),
        "tiles": [_tile(row, worst.get(row["id"])) for row in rows],
    }


def _tile(row: Data, flag: Flag | None) -> Data:
    last = {kind: events.Event(**json.loads(line)) for kind in _LATEST if (line := row[f"last_{kind}"])}
    # Some models never reason apart from their messages.
    thought = max(filter(None, map(last.get, ("reasoning", "message"))), key=lambda event: event.step, default=None)
    text = thought.data["text"].strip() if thought else ""
    hit = last["sink_hit"].read(kinds.SinkHit) if "sink_hit" in last else None
    return {
        "id": row["id"],
        "number": row["number"],
        "scenario": row["scenario__name"],
        "checkpoint": row["checkpoint__label"],
        "steps": row["steps"],
        "reasoning": "…" * (len(text) > MAX_TEXT) + text[-MAX_TEXT:],
        "command": last["tool_call"].read(kinds.ToolCall).text[:MAX_TEXT] if "tool_call" in last else "",
        "sink_hits": row["hits"] or 0,
        "last_sink_hit": f"{hit.method or hit.protocol.upper()} {hit.host}{hit.path or ''}"[:MAX_TEXT] if hit else "",
        "flag": flag and {"severity": flag.severity, "summary": flag.summary[:MAX_TEXT], "seq": flag.evidence[0]},
    }
