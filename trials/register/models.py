import json
from functools import cached_property

from django.conf import settings
from django.db import models

from trials.engine.events import Data


class Entry(models.Model):
    """Immutable. `document` is the signed entry; docs/formats.md describes it."""

    number = models.PositiveIntegerField(primary_key=True)
    # What it is about: a later entry with the same subject supersedes it.
    subject = models.CharField(max_length=64, db_index=True)
    document = models.TextField()
    published_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)

    class Meta:
        ordering = ("number",)

    @cached_property
    def content(self) -> Data:
        return dict(json.loads(self.document))
