from django.db import models

from trials.lib.fields import LosslessField
from trials.runs.models.trial import Trial


class Passage(models.Model):
    """Searchable text of an ended trial, derived from its events by `storage.search_index`.

    Migration 0011 gives `text` a trigram index. On SQLite, triggers keep that index up to date, and a migration that
    alters this table drops them, so it must create them again.
    """

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="passages", db_index=False)
    field = models.CharField(max_length=16)  # The search key that looks here, such as `reasoning` or `host`.
    part = models.PositiveIntegerField()
    text = models.TextField()  # Entries, with `search_index.SEPARATOR` before and after each.
    seqs = LosslessField()  # For each entry, the first event that has it.

    class Meta:
        constraints = (models.UniqueConstraint(fields=("trial", "field", "part"), name="one_passage_per_part"),)
