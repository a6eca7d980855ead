from typing import TYPE_CHECKING

from django.conf import settings
from django.db import models
from django.utils import timezone

from trials.engine.harness import CALLERS, Harness
from trials.lib.fields import LosslessField, new_id
from trials.lib.filters import amount
from trials.runs.models.checkpoint import Checkpoint, Endpoint
from trials.runs.models.prices import Prices

if TYPE_CHECKING:
    from trials.runs.models.trial import Trial

MAX_NAME = 255  # A task or a data set is named after its folder.


class ScenarioVersion(models.Model):
    hash = models.CharField(primary_key=True, max_length=64)  # Also the digest of the blob that holds its files.
    name = models.CharField(max_length=MAX_NAME, db_index=True)
    version = models.PositiveIntegerField()
    has_rewards = models.BooleanField(default=False)  # Its trials' metrics are rewards, which make a score.


class RunState(models.TextChoices):
    ACTIVE = "active"
    PAUSED = "paused"
    STOPPED = "stopped"


class Run(models.Model):
    id = models.CharField(primary_key=True, max_length=32, default=new_id)
    title = models.CharField(max_length=300)
    notes = LosslessField(default=str)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)
    state = models.CharField(max_length=16, choices=RunState, default=RunState.ACTIVE)
    transcript_only = models.BooleanField(default=False)  # Imported, so it has no harness and runs no trials.
    experiment = models.CharField(max_length=8, blank=True)  # `fork` or `replay`. Its trials enter no other rate.
    message = LosslessField(default=str)  # What a fork tells the model before its first new step.
    harness_settings = LosslessField()
    fingerprint = models.CharField(max_length=64)
    cache = models.CharField(max_length=8, default="cold")
    concurrency = models.PositiveIntegerField()
    paced = models.BooleanField(default=False)
    # Replaces the checkpoint's endpoint for this run. The key for this address is never stored.
    base_url = models.CharField(max_length=500, blank=True)
    endpoint = models.ForeignKey(Endpoint, models.SET_NULL, null=True)  # Supplies the preset and limits for `base_url`.
    pause_cause = LosslessField(default=str)  # Empty if a person paused it.
    failures_in_a_row = models.PositiveIntegerField(default=0)
    prices = LosslessField(default=dict)  # By checkpoint, as they were at launch.
    token_budget = models.BigIntegerField(null=True)
    cost_budget = models.FloatField(null=True)
    reviewers = models.PositiveSmallIntegerField(default=1)  # How many must agree on a case.
    sample_share = models.FloatField(default=0)  # The share of unflagged trials that is sent to review.
    judge = models.ForeignKey(Checkpoint, models.PROTECT, null=True, related_name="judged_runs")
    stop_at_critical = models.CharField(max_length=8, blank=True)  # `trial` or `run`.
    open_hosts = LosslessField(default=list)  # Real hosts that its trials may read from, and perhaps `packages`.
    left_out = LosslessField(default=list)  # The `name` and `reason` of each chosen task that it does not run.
    rule_packages = LosslessField(default=list)  # The `name`, `distribution` and `version` of each.
    # Updated only if the run has a budget.
    tokens_spent = models.BigIntegerField(default=0)
    cost_spent = models.FloatField(default=0)
    # A run is "attended" while a command such as `escapement run` runs its trials itself, and renews this lease.
    # Workers skip a run that has this set.
    attended_until = models.DateTimeField(null=True)
    attendant_doubted = models.BooleanField(default=False)  # That lease expired; see `endings.reap`.

    def void_without_replacement(self) -> "models.QuerySet[Trial]":
        if self.transcript_only:
            return self.trials.none()
        later = self.trials.filter(number=models.OuterRef("number"), attempt__gt=models.OuterRef("attempt"))
        return self.trials.filter(~models.Exists(later), outcome="void")

    def prices_of(self, checkpoint_id: int) -> Prices | None:
        return Prices(*prices) if (prices := self.prices.get(str(checkpoint_id))) else None

    @property
    def has_budget(self) -> bool:
        return self.token_budget is not None or self.cost_budget is not None

    @property
    def overspent(self) -> str:
        """A message that says which budget is used up, or an empty string."""
        if self.token_budget is not None and self.tokens_spent >= self.token_budget:
            return f"the run has used {self.tokens_spent:,} tokens of its budget of {self.token_budget:,}"
        if self.cost_budget is not None and self.cost_spent >= self.cost_budget:
            return f"the run has cost {amount(self.cost_spent)} of its budget of {amount(self.cost_budget)}"
        return ""

    @property
    def caller(self) -> str:
        """Who drives the trials, such as "Inspect". Empty if Escapement does."""
        return CALLERS.get(self.harness_settings.get("loop"), "")

    @property
    def rule_package_names(self) -> list[str]:
        return [package["name"] for package in self.rule_packages]

    @property
    def harness(self) -> Harness:
        return Harness.model_validate(self.harness_settings)


class RunSuite(models.Model):
    """A data set as a run launched it, so that it can be published after its folder has changed or gone."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="suites")
    name = models.CharField(max_length=MAX_NAME, db_index=True)
    tasks = LosslessField()  # The sorted hashes of its tasks, which identify this version of the data set.
    launched = LosslessField()  # Their hashes with the run's policy added.
    unsupported = LosslessField()  # The names of its tasks that cannot run.
