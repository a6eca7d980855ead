"""What operators write about a trial. It may name the checkpoint, so reviewers never see it."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from trials.lib.fields import LosslessField
from trials.runs.models.trial import Trial

MAX_TAG = 40


class Tag(models.Model):
    trial = models.ForeignKey(Trial, models.CASCADE, related_name="tags", db_index=False)
    name = models.CharField(max_length=MAX_TAG, db_index=True)

    class Meta:
        ordering = ("name",)
        constraints = (models.UniqueConstraint(fields=("trial", "name"), name="one_tag_per_name"),)


class Comment(models.Model):
    trial = models.ForeignKey(Trial, models.CASCADE, related_name="comments")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT)
    text = LosslessField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("pk",)
