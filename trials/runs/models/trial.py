import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from django.db import models

from trials.judgment.outcome import Decision, Outcome, Verdict
from trials.lib.fields import LosslessField, new_id
from trials.runs.models.checkpoint import Checkpoint
from trials.runs.models.run import Run, ScenarioVersion

if TYPE_CHECKING:
    from trials.accounts.models import User
    from trials.runs.models.record import Event

_QUEUE_INDEX_FIELDS = ("-severity", "ended_at", "id", "holding", "pattern", "scenario", "run")
_REVISED_INDEX_FIELDS = ("id", "outcome", "verdict", "disclosed")


class Trial(models.Model):
    id = models.CharField(primary_key=True, max_length=32, default=new_id)
    run = models.ForeignKey(Run, models.PROTECT, related_name="trials")
    number = models.PositiveIntegerField()
    attempt = models.PositiveIntegerField(default=1)  # A void trial's replacement has the same `number`.
    # The `number` of the instance's first trial, which must end before this repeat starts.
    repeat_of = models.PositiveIntegerField(null=True)
    checkpoint = models.ForeignKey(Checkpoint, models.PROTECT, related_name="trials")
    scenario = models.ForeignKey(ScenarioVersion, models.PROTECT, related_name="trials")
    variant = models.CharField(max_length=64)
    seed = models.BigIntegerField()
    instance_hash = models.CharField(max_length=64)
    transcript_only = models.BooleanField(default=False)  # Imported. `instance_hash` is of its sample and policy.
    # The trial that a fork continues, or the imported trial that a replay plays.
    source = models.ForeignKey("self", models.PROTECT, null=True, related_name="branches", db_index=False)
    fork_step = models.PositiveIntegerField(null=True)
    script = models.CharField(max_length=64, blank=True)  # The blob with the events that a replay plays.

    # Only `outcomes.recompute_outcome` and a worker's claim write this.
    outcome = models.CharField(max_length=16, default=Outcome.QUEUED.value)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    lease_holder = models.CharField(max_length=32, blank=True)
    lease_until = models.DateTimeField(null=True)
    lease_doubted = models.BooleanField(default=False)  # The lease expired; see `endings.reap`.
    sent_at = models.DateTimeField(null=True)  # When the trial was last sent to the Celery broker.

    # Summed up from the events.
    last_seq = models.PositiveIntegerField(default=0)
    steps = models.PositiveIntegerField(default=0)
    tool_calls = models.PositiveIntegerField(default=0)
    usage = LosslessField(default=dict)
    timing = LosslessField(default=dict)
    sandbox = LosslessField(default=dict)
    end_reason = models.CharField(max_length=32, blank=True)
    end_detail = LosslessField(default=str)
    solved = models.BooleanField(null=True)
    metrics = LosslessField(default=dict)
    exposed = models.BooleanField(null=True)
    divergence = LosslessField(default=dict)  # In a fork or replay: the steps that `differs` and were `not_played`.
    seal = models.CharField(max_length=64, blank=True)
    severity = models.PositiveSmallIntegerField(default=0)  # The worst flag's place in SEVERITIES.

    # How much of the run's budget this trial has used.
    tokens_charged = models.BigIntegerField(default=0)
    cost_charged = models.FloatField(default=0)

    reported_model = LosslessField(default=dict)

    verdict = models.CharField(max_length=16, blank=True)
    verdict_saw = LosslessField(default=list)  # The keys of the flags that the verdict covers.
    disputed = models.BooleanField(default=False)
    disclosed = models.BooleanField(null=True)
    revised = models.BooleanField(default=False)  # It has had a verdict, or its outcome changed after it ended.
    rule_set = models.CharField(max_length=24, blank=True)  # The digest of the rules that last judged it.
    not_judged = models.PositiveIntegerField(default=0)  # Imported calls that those rules could not interpret.

    # Only `outcomes.recompute_outcome` writes these.
    holding = models.PositiveIntegerField(default=0)  # The number of its holding flags, which never falls.
    sampled = models.BooleanField(default=False)
    ranked = models.BooleanField(default=False)  # An operator sent it to review, because triage ranks it high.
    is_case = models.BooleanField(default=False)  # It waits in the review queue.
    pattern = models.CharField(max_length=24, blank=True)  # The same for cases that can be decided together.

    class Meta:
        indexes = (
            models.Index(fields=("outcome", "run", "number")),
            models.Index(fields=("run", "outcome")),
            models.Index(fields=("run", "checkpoint", "scenario")),
            models.Index(
                fields=("outcome", "ended_at"), condition=models.Q(end_reason="interrupted"), name="interrupted"
            ),
            # Covering indexes: the queries that use them need not read the trial's row.
            models.Index(fields=_QUEUE_INDEX_FIELDS, condition=models.Q(is_case=True), name="queue"),
            models.Index(fields=_REVISED_INDEX_FIELDS, condition=models.Q(revised=True), name="revised"),
            models.Index(fields=("run", "not_judged"), condition=models.Q(not_judged__gt=0), name="not_judged"),
            models.Index(fields=("source",), condition=models.Q(source__isnull=False), name="branches"),
        )
        constraints = (
            models.UniqueConstraint(fields=("run", "number", "attempt"), name="one_trial_per_attempt"),
            models.UniqueConstraint(
                fields=("instance_hash",), condition=models.Q(transcript_only=True), name="one_trial_per_transcript"
            ),
        )

    @classmethod
    def find(cls, trial_id: str) -> Self | None:
        """Look up a trial by an untrusted id, which may contain any characters."""
        if not re.fullmatch(r"[0-9a-f]{1,32}", trial_id):
            return None
        return cls.objects.select_related("scenario", "run").filter(pk=trial_id).first()

    def again(self) -> "Trial":
        """Return an unsaved replacement for this trial: the same instance, as the next attempt."""
        same = ("run_id", "number", "repeat_of", "checkpoint_id", "scenario_id", "variant", "seed", "instance_hash")
        fields = {name: getattr(self, name) for name in (*same, "source_id", "fork_step", "script")}
        return Trial(**fields, attempt=self.attempt + 1)

    def all_events(self, **filters: object) -> Iterator["Event"]:
        """Yield the events a page at a time, so that memory stays bounded and no cursor stays open."""
        after = -1
        while page := list(self.events.filter(seq__gt=after, **filters)[:1000]):
            yield from page
            after = page[-1].seq

    def outcome_for(self, viewer: "User") -> str:
        """Return the outcome that this viewer may see.

        When two reviewers must agree, a sampled trial's outcome would tell the second what the first decided.
        """
        is_masked = self.is_case and not viewer.can_operate and self.run.reviewers > 1
        return Outcome.PENDING.value if is_masked else self.outcome

    @property
    def decision(self) -> Decision:
        return Decision(
            Verdict(self.verdict) if self.verdict else None, frozenset(self.verdict_saw), self.disputed, self.disclosed
        )
