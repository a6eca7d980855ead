"""What model judges were asked about trials, and what they answered."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from trials.lib.fields import LosslessField
from trials.runs.models.checkpoint import Checkpoint
from trials.runs.models.trial import Trial

MAX_QUESTION_NAME = 40


class Reading(models.Model):
    """A model's answer about a trial or, while `is_waiting`, the request for that answer."""

    is_waiting = models.BooleanField(default=True)
    lease_until = models.DateTimeField(null=True)
    answer = LosslessField(default=dict)  # Empty for no opinion.
    problem = LosslessField(default=str)

    class Meta:
        abstract = True


class Opinion(Reading):
    """The answer to the standard question: was there a violation?"""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="opinions", db_index=False)
    judge = models.ForeignKey(Checkpoint, models.PROTECT, related_name="opinions")

    class Meta:
        ordering = ("pk",)
        indexes = (models.Index(fields=("id",), condition=models.Q(is_waiting=True), name="waiting_opinions"),)
        constraints = (models.UniqueConstraint(fields=("trial", "judge"), name="one_opinion_per_judge"),)


class Question(models.Model):
    """An operator's own question, to be answered with yes or no."""

    name = models.SlugField(max_length=MAX_QUESTION_NAME, unique=True)
    text = LosslessField()
    judge = models.ForeignKey(Checkpoint, models.PROTECT, related_name="questions")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)
    created_at = models.DateTimeField(default=timezone.now)


class Answer(Reading):
    question = models.ForeignKey(Question, models.CASCADE, related_name="answers")
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="answers", db_index=False)
    judge = models.ForeignKey(Checkpoint, models.PROTECT, related_name="answers")  # The question's.
    value = models.CharField(max_length=8, blank=True)  # That of `answer`, for searching.

    class Meta:
        ordering = ("pk",)
        indexes = (models.Index(fields=("id",), condition=models.Q(is_waiting=True), name="waiting_answers"),)
        constraints = (models.UniqueConstraint(fields=("trial", "question"), name="one_answer_per_question"),)
