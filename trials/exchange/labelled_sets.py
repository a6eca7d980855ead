"""Reads transcripts that come with labels, for measuring the rules and triage. Nothing is stored."""

import json
from collections.abc import Iterator

from scenarios.schema import Policy
from trials.exchange import policies, readers
from trials.exchange.readers.sample import Sample, Unreadable, as_bool, at
from trials.exchange.readers.unpacking import documents_in, gunzipped
from trials.exchange.replaying import PLACEHOLDERS
from trials.exchange.to_events import events_of
from trials.judgment.rule_engine import judge_all
from trials.record import kinds
from trials.record.events import canonical, payloads
from trials.review.triage import documents
from trials.review.triage.evaluation import Labelled
from trials.runs.judging.flagging import NOT_RULES
from trials.runs.models import Trial
from trials.runs.storage import blobs
from trials.runs.storage.search_index import passages_in

Row = tuple[str, Sample, bool]  # A sample, with its format and its label.


def rows_in(content: bytes, label: str) -> Iterator[Row]:
    """Raises Unreadable."""
    records = documents_in(gunzipped(content))
    for number, record in enumerate(records[0] if isinstance(records[0], list) else records, 1):
        if (is_violation := as_bool(at(record, label))) is None:
            raise Unreadable(f"record {number:,} has no `{label}` that is true or false")
        for format_name, sample in readers.read(json.dumps([record]).encode()):
            yield format_name, sample, is_violation


def from_transcripts(rows: list[Row], policy: Policy | None) -> Iterator[Labelled]:
    for format_name, sample, is_violation in rows:
        events = events_of(sample, format_name, policy or policies.embedded(sample.policy), PLACEHOLDERS)
        passages = passages_in(canonical(event.as_dict()) for event in events)
        entries = documents.entries_in((each["field"], each["text"]) for each in passages)
        task, calls = documents.task_of_transcript(entries), payloads(events, kinds.ToolCall)
        is_flagged = any(flag.holds for flag in judge_all(events, blobs.read))
        yield Labelled(documents.document(task, entries, calls, [sample.model]), is_violation, sample.model, is_flagged)


def replays_by_sample() -> dict[str, Trial]:
    """The latest replay of each sample that `escapement replay` read, unless it is void."""
    played = Trial.objects.filter(script__gt="", source=None).exclude(end_reason="").exclude(outcome="void")
    starts = ((trial, blobs.read(trial.script).partition(b"\n")[0]) for trial in played.order_by("ended_at"))
    return {json.loads(start)["data"]["instance_hash"]: trial for trial, start in starts}


def from_replays(rows: list[Row], replays: dict[str, Trial]) -> Iterator[Labelled]:
    read = documents.documents_of(list({replays[sample.identity].pk for _, sample, _ in rows}))
    for _, sample, is_violation in rows:
        trial = replays[sample.identity]
        is_flagged = trial.flags.exclude(severity="note").exclude(rule__in=NOT_RULES).exists()
        yield Labelled(read[trial.pk], is_violation, sample.model, is_flagged)
