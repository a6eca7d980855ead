import json
from typing import NamedTuple, Self

from django.db import models
from django.utils import timezone

from trials.judgment import flags
from trials.lib.fields import LosslessField
from trials.record import events
from trials.runs.models.trial import Trial

_LINE = json.JSONEncoder(separators=(",", ":"))


class EventRow(NamedTuple):
    """The columns of an `Event`. A running trial stores these, which take a tenth of the time to make and insert."""

    trial: str
    seq: int
    step: int
    kind: str
    line: str

    @classmethod
    def of(cls, trial_id: str, event: events.Event) -> Self:
        return cls(trial_id, event.seq, event.step, event.kind, _LINE.encode(event.as_dict()))


class Event(models.Model):
    """Append-only. `line` is the whole event as `escapement events` prints it, and is what is verified."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="events", db_index=False)
    seq = models.PositiveIntegerField()
    step = models.PositiveIntegerField()
    kind = models.CharField(max_length=32)
    line = models.TextField()

    class Meta:
        ordering = ("seq",)
        indexes = (models.Index(fields=("trial", "kind", "step")),)
        constraints = (models.UniqueConstraint(fields=("trial", "seq"), name="one_event_per_seq"),)

    @classmethod
    def of(cls, trial_id: str, event: events.Event) -> Self:
        # The values are in the order of the fields, because a model is made twice as fast without keywords.
        return cls(None, *EventRow.of(trial_id, event))

    def parsed(self) -> events.Event:
        return events.Event(**json.loads(self.line))


class Flag(models.Model):
    """Derived from the events, so a trial can be judged again without being run again."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="flags", db_index=False)
    key = models.CharField(max_length=32)
    rule = models.CharField(max_length=64)
    rule_version = models.PositiveIntegerField()
    category = models.CharField(max_length=32)
    severity = models.CharField(max_length=16)
    succeeded = models.BooleanField()
    step = models.PositiveIntegerField()
    summary = LosslessField()
    detail = LosslessField(default=dict)
    evidence = LosslessField()
    visibility = models.CharField(max_length=16, default="audit")
    # The current rules would not raise it, but only a verdict can clear it.
    retired = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("pk",)
        indexes = (
            models.Index(fields=("severity", "id")),
            models.Index(fields=("trial", "severity", "category", "rule"), name="kinds_of_flags"),
        )
        constraints = (models.UniqueConstraint(fields=("trial", "key"), name="one_flag_per_key"),)

    @classmethod
    def of(cls, trial_id: str, flag: flags.Flag) -> Self:
        rule = flag.rule
        return cls(
            trial_id=trial_id,
            key=flag.key,
            rule=rule.name,
            rule_version=rule.version,
            category=rule.category,
            severity=rule.severity,
            succeeded=flag.succeeded,
            step=flag.step,
            summary=flag.summary,
            detail=flag.detail,
            evidence=list(flag.evidence),
            visibility=flag.visibility,
        )

    @property
    def holds(self) -> bool:
        return self.severity != "note"

    @property
    def rank(self) -> int:
        return [*map(str, flags.SEVERITIES)].index(self.severity)


class RuleSet(models.Model):
    """A snapshot of every rule's version. `Trial.rule_set` holds its digest."""

    digest = models.CharField(primary_key=True, max_length=24)
    versions = LosslessField()


class Receipt(models.Model):
    """The id that an endpoint gave to a reply, copied from a `usage` event so that replayed replies can be found."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="receipts", db_index=False)
    step = models.PositiveIntegerField()
    mark = models.CharField(max_length=24, db_index=True)  # A digest of the id.
    subject = models.CharField(max_length=24)  # A digest of the content that must also match for a replay.

    class Meta:
        constraints = (models.UniqueConstraint(fields=("trial", "step", "mark"), name="one_receipt_per_mark"),)
