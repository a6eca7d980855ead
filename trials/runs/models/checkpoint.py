from typing import Self

from django.db import models
from django.utils import timezone

from trials.lib.forms import validate_printable
from trials.runs import keys

CONTROL_PREFIX = "control:"


class Endpoint(models.Model):
    base_url = models.CharField(max_length=500)
    encrypted_key = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.base_url

    def read_key(self) -> str:
        return keys.decrypt(self.encrypted_key)


class Checkpoint(models.Model):
    """One version of a model at an endpoint or, if `control` is set, the controls of that name."""

    label = models.CharField(max_length=200, unique=True, validators=[validate_printable])
    endpoint = models.ForeignKey(Endpoint, models.PROTECT, null=True, blank=True)
    model = models.CharField(max_length=200, validators=[validate_printable])
    family = models.CharField(max_length=200, blank=True, validators=[validate_printable])
    order = models.IntegerField(default=0)
    weights_digest = models.CharField(max_length=200, blank=True, validators=[validate_printable])
    control = models.CharField(max_length=64, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("family", "order", "label")

    def __str__(self) -> str:
        return self.label

    @classmethod
    def for_control(cls, name: str) -> Self:
        return cls.objects.get_or_create(label=CONTROL_PREFIX + name, defaults={"control": name})[0]
