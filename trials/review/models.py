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
    saw = LosslessField()  # The keys of the flags that were before the reviewer.
    blind = models.BooleanField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("pk",)
