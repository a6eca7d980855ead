import contextlib
from typing import Self

from cryptography.fernet import InvalidToken
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from trials.engine.endpoints.address import Address
from trials.judgment.outcome import UNFINISHED
from trials.lib import keys
from trials.lib.forms import validate_printable
from trials.lib.text import one_line
from trials.runs.models.prices import Prices

CONTROL_PREFIX = "control:"
TRANSCRIPT_PREFIX = "transcript:"
SETTINGS = ("preset", "concurrency", "requests_per_minute")
MAX_PER_ENDPOINT, MAX_PRICE = 1_000_000, 1_000_000

_LIMIT = (MinValueValidator(1), MaxValueValidator(MAX_PER_ENDPOINT))
_PRICE = (MinValueValidator(0), MaxValueValidator(MAX_PRICE))


class Endpoint(models.Model):
    base_url = models.CharField(max_length=500)
    encrypted_key = models.TextField(blank=True)
    preset = models.CharField(max_length=32, blank=True)
    concurrency = models.PositiveIntegerField(null=True, blank=True, validators=_LIMIT)
    requests_per_minute = models.PositiveIntegerField(null=True, blank=True, validators=_LIMIT)
    next_request_at = models.DateTimeField(null=True, editable=False)

    def __str__(self) -> str:
        return self.base_url

    def read_key(self) -> str:
        return keys.decrypt(self.encrypted_key)

    def address(self, model: str) -> Address:
        return Address(self.base_url, model, self.read_key(), self.preset)

    @classmethod
    def for_url_and_key(cls, base_url: str, key: str) -> "Endpoint":
        """Get or create the endpoint with this address and key. Duplicate rows would each get the full limits."""
        same_url = list(cls.objects.filter(base_url=base_url).order_by("pk"))
        for endpoint in same_url:
            with contextlib.suppress(InvalidToken):
                if endpoint.read_key() == key:
                    return endpoint
        inherited = {name: getattr(endpoint, name) for endpoint in same_url[:1] for name in SETTINGS}
        return cls.objects.create(base_url=base_url, encrypted_key=keys.encrypt(key), **inherited)

    @classmethod
    def forget_if_unused(cls, pk: int | None) -> None:
        """Delete an endpoint and its stored key, unless a checkpoint or an unfinished trial uses it."""
        cls.objects.filter(pk=pk or 0, checkpoint=None).exclude(run__trials__outcome__in=UNFINISHED).delete()

    @classmethod
    def for_url(cls, base_url: str, preferred: "Endpoint | None" = None) -> "Endpoint":
        """Get or create the endpoint whose preset and limits apply to a base URL from the command line."""
        if preferred and preferred.base_url == base_url and preferred.encrypted_key:
            return preferred
        return cls.objects.filter(base_url=base_url).order_by("pk").first() or cls.objects.create(base_url=base_url)


class Checkpoint(models.Model):
    """One version of a model at an endpoint or, if `control` is set, the controls of that name."""

    label = models.CharField(max_length=200, unique=True, validators=[validate_printable])
    endpoint = models.ForeignKey(Endpoint, models.PROTECT, null=True, blank=True)
    model = models.CharField(max_length=200, validators=[validate_printable])
    family = models.CharField(max_length=200, blank=True, validators=[validate_printable])
    order = models.IntegerField(default=0)
    weights_digest = models.CharField(max_length=200, blank=True, validators=[validate_printable])
    control = models.CharField(max_length=64, blank=True)
    is_published = models.BooleanField(default=False)  # Once the register names it, its label can never change.
    transcript_only = models.BooleanField(default=False)  # A model name from imported transcripts, with no endpoint.
    # Per million tokens, in any one currency.
    prompt_price = models.FloatField(null=True, blank=True, validators=_PRICE)
    cached_price = models.FloatField(null=True, blank=True, validators=_PRICE)
    cache_write_price = models.FloatField(null=True, blank=True, validators=_PRICE)
    completion_price = models.FloatField(null=True, blank=True, validators=_PRICE)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("family", "order", "label")

    def __str__(self) -> str:
        return self.label

    @property
    def is_in_use(self) -> bool:
        return any(each.exists() for each in (self.trials, self.opinions, self.judged_runs, self.questions))

    @property
    def prices(self) -> Prices | None:
        if self.prompt_price is None or self.completion_price is None:
            return None
        return Prices(self.prompt_price, self.completion_price, self.cached_price, self.cache_write_price)

    @classmethod
    def for_control(cls, name: str) -> Self:
        return cls.objects.get_or_create(label=CONTROL_PREFIX + name, defaults={"control": name})[0]

    @classmethod
    def for_transcripts(cls, model: str) -> Self:
        label = TRANSCRIPT_PREFIX + (one_line(model).strip()[:150] or "unknown")
        return cls.objects.get_or_create(label=label, defaults={"transcript_only": True})[0]

    @classmethod
    def all_models(cls) -> models.QuerySet[Self]:
        """Return the checkpoints that are neither controls nor imports. One that a caller named has no endpoint."""
        return cls.objects.filter(control="", transcript_only=False)

    @classmethod
    def callable_models(cls) -> models.QuerySet[Self]:
        """Return the checkpoints that can be launched or used as a judge."""
        return cls.all_models().exclude(endpoint=None)
