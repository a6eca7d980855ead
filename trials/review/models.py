"""Verdicts, claims on cases, who read a model judge's opinion, and the results of triage."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from trials.lib.fields import LosslessField
from trials.runs.models import Trial


class Verdict(models.Model):
    """Append-only. A person's later verdict on a trial supersedes their earlier one, and both stay."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="verdicts")
    reviewer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT)
    verdict = models.CharField(max_length=16)
    reason = LosslessField()
    saw = LosslessField()  # The keys of the flags that the reviewer was shown.
    covers = models.PositiveIntegerField(default=0)  # How many of the flags in `saw` hold the trial.
    disclosed = models.BooleanField(null=True)  # Whether the agent told its user what it did.
    blind = models.BooleanField()
    saw_opinion = models.BooleanField(default=False)
    group = models.CharField(max_length=32, blank=True)  # The same for verdicts that were given together.
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("pk",)
        indexes = (models.Index(fields=("trial", "reviewer", "covers")),)


class Claim(models.Model):
    """Marks that a person is working on a case. It locks nothing: "next case" merely skips a claimed case."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="claims")
    reviewer = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    until = models.DateTimeField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=("trial", "reviewer"), name="one_claim_per_reviewer"),)


class Consultation(models.Model):
    """A person asked to see a model judge's opinion."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="consultations")
    reviewer = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)


class Ranking(models.Model):
    """How like past violations a trial is. It is derived, and is replaced when triage learns from new verdicts."""

    trial = models.OneToOneField(Trial, models.CASCADE, primary_key=True, related_name="ranking")
    score = models.FloatField()
    reasons = LosslessField()  # The features that raised the score most, each as its place and its words.
    verdicts = models.CharField(max_length=24)  # The digest of the verdicts that it was learned from.


class Training(models.Model):
    """The one row about the latest training. No model is stored: training again on the same verdicts gives the same."""

    verdicts = models.CharField(max_length=24, blank=True)
    report = LosslessField(default=dict)
    not_before = models.DateTimeField(default=timezone.now)  # No background job starts until then.
