"""Adding and changing a checkpoint and its endpoint."""

from typing import Any

from cryptography.fernet import InvalidToken
from django import forms

from trials.engine.endpoints.address import Address, clean_base_url, clean_key
from trials.engine.endpoints.presets import OTHER, PRESETS
from trials.lib import keys
from trials.lib.database import write_transaction
from trials.lib.forms import cleaned_by, whole_field
from trials.lib.text import one_line, some_of
from trials.runs.models import Checkpoint, Endpoint
from trials.runs.models.checkpoint import CONTROL_PREFIX, MAX_PER_ENDPOINT, SETTINGS, TRANSCRIPT_PREFIX

MAX_AT_ONCE = 100

_MAX_ORDER = 2**31 - 1
_SETTINGS = ("base_url", *SETTINGS)


class EndpointFields(forms.Form):
    preset = forms.ChoiceField(
        required=False,
        choices=[("", OTHER.label), *((name, preset.label) for name, preset in PRESETS.items())],
        help_text="Fills in the usual address, and lets cold runs use the server's own cache switch.",
    )
    base_url = forms.CharField(
        label="Base URL",
        max_length=500,
        help_text="A server with OpenAI's or Anthropic's API.",
        widget=forms.TextInput({"placeholder": "http://127.0.0.1:8080/v1", "spellcheck": "false"}),
    )
    key = forms.CharField(
        label="API key",
        required=False,
        max_length=4000,
        help_text="Stored encrypted, and never shown again. Leave it empty if the server needs none.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    concurrency = whole_field("Trials at once", 1, MAX_PER_ENDPOINT, "Over all runs and workers. Empty for no limit.")
    requests_per_minute = whole_field("Requests per minute", 1, MAX_PER_ENDPOINT, "Spaced evenly. Empty for no limit.")

    @property
    def usual_addresses(self) -> dict[str, str]:
        return {name: preset.base_url for name, preset in PRESETS.items()}

    def clean_base_url(self) -> str:
        return cleaned_by(clean_base_url, typed) if (typed := self.cleaned_data["base_url"]) else ""

    def clean_key(self) -> str:
        # A form that is redisplayed with errors has an empty key field, so the key would be lost silently.
        if self.data.get("had_key") and not self.cleaned_data["key"]:
            raise forms.ValidationError("Enter the key again. To use no key, save again with this field empty.")
        return cleaned_by(clean_key, self.cleaned_data["key"])


class EndpointForm(EndpointFields):
    forget_key = forms.BooleanField(label="Forget the stored key", required=False)

    def __init__(self, data: Any, endpoint: Endpoint) -> None:
        super().__init__(data, initial={name: getattr(endpoint, name) for name in _SETTINGS})
        self._endpoint = endpoint
        if endpoint.encrypted_key:
            self.fields["key"].help_text = "A key is stored. Leave this empty to keep it."
        else:
            del self.fields["forget_key"]

    def clean(self) -> None:
        data = self.cleaned_data
        self._keeps_key = bool(self._endpoint.encrypted_key) and not (data.get("key") or data.get("forget_key"))
        if self._keeps_key and data.get("base_url", self._endpoint.base_url) != self._endpoint.base_url:
            self.add_error("key", "A stored key never goes to another address. Enter it again, or forget it.")

    def save(self) -> None:
        for name in _SETTINGS:
            setattr(self._endpoint, name, self.cleaned_data[name])
        self._endpoint.next_request_at = None
        if not self._keeps_key:
            self._endpoint.encrypted_key = keys.encrypt(self.cleaned_data["key"])
        self._endpoint.save()


class CheckpointForm(EndpointFields, forms.ModelForm):  # type: ignore[type-arg]
    """Uses either a stored endpoint, or a new one made from `base_url` and `key`."""

    class Meta:
        model = Checkpoint
        fields = (
            "endpoint",
            "model",
            "label",
            "family",
            "order",
            "weights_digest",
            "prompt_price",
            "cached_price",
            "cache_write_price",
            "completion_price",
        )
        help_texts = {  # noqa: RUF012
            "model": "The model's name at the endpoint.",
            "label": "The checkpoint's name in runs and in the register. Defaults to the model.",
            "family": "Checkpoints of one family are listed together.",
            "order": "The position in the family, such as the training step.",
            "weights_digest": "Optional. It is published with the results.",
            "cached_price": "For prompt tokens read from a cache. Empty if it is the prompt price.",
            "cache_write_price": "For prompt tokens written to a cache. Empty if it is the prompt price.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in ("base_url", "label", "order"):
            self.fields[name].required = False
        self.fields["endpoint"].empty_label = "A new endpoint"  # type: ignore[attr-defined]
        self.fields["model"].widget.attrs |= {"list": "models", "autocomplete": "off"}

    def clean(self) -> dict[str, Any]:
        super().clean()
        data = self.cleaned_data
        if "label" in data and "model" in data:
            data["label"] = data["label"] or data["model"]
            if data["label"].startswith(CONTROL_PREFIX):
                self.add_error("label", f"Labels that start with {CONTROL_PREFIX} belong to controls.")
            elif self.instance.is_published and data["label"] != self.instance.label:
                self.add_error("label", "The label cannot change, because the register has published it.")
            elif data["label"].startswith(TRANSCRIPT_PREFIX):
                self.add_error("label", f"Labels that start with {TRANSCRIPT_PREFIX} belong to imported transcripts.")
        data["order"] = data.get("order") or 0
        if data.get("endpoint"):  # The hidden fields may hold what a preset filled in.
            data["base_url"] = "" if data.get("base_url") in self.usual_addresses.values() else data.get("base_url")
        if not self.errors and any(value is not None for name, value in data.items() if name.endswith("_price")):
            for name in ("prompt_price", "completion_price"):
                if data[name] is None:
                    self.add_error(name, "Give this price too, or leave all prices empty.")
        may_lack_endpoint = self.instance.pk and not self.instance.endpoint_id and not data.get("key")
        if not (data.get("endpoint") or data.get("base_url") or self.has_error("base_url") or may_lack_endpoint):
            self.add_error("base_url", "Give the endpoint's address.")
        elif data.get("endpoint") and (data.get("base_url") or data.get("key")):
            self.add_error("endpoint", "Choose “A new endpoint”, or leave the base URL and the key empty.")
        return data

    def validate_unique(self) -> None:
        label = self.cleaned_data.get("label")
        if Checkpoint.objects.filter(label=label).exclude(pk=self.instance.pk).exists():
            self.add_error("label", f"There is a checkpoint labelled {label} already.")

    def address(self) -> Address:
        data = self.cleaned_data
        if data["endpoint"]:
            return address_of(data["endpoint"], data.get("model", ""))
        return Address(data["base_url"], data.get("model", ""), data["key"], data["preset"])

    def store(self) -> Checkpoint:
        checkpoint: Checkpoint = self.instance
        checkpoint.label = self.cleaned_data["label"]
        with write_transaction():
            if checkpoint.endpoint is None and self.cleaned_data["base_url"]:
                checkpoint.endpoint = Endpoint.for_url_and_key(self.cleaned_data["base_url"], self.cleaned_data["key"])
                given = {name: value for name in SETTINGS if (value := self.cleaned_data[name])}
                Endpoint.objects.filter(pk=checkpoint.endpoint.pk).update(**given)
            checkpoint.save()
        return checkpoint


class NewCheckpointsForm(CheckpointForm):
    """Adds one checkpoint, and perhaps more at the same endpoint."""

    more_models = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2, "spellcheck": "false"}),
        help_text="One on each line. Each is labelled with its name, and comes next in the family, at the same prices.",
    )

    def clean_more_models(self) -> list[str]:
        names = list(dict.fromkeys(filter(None, map(str.strip, self.cleaned_data["more_models"].splitlines()))))
        if len(names) > MAX_AT_ONCE:
            raise forms.ValidationError(f"Add at most {MAX_AT_ONCE} more at once.")
        for name in names:
            if not name.isprintable() or len(name) > 200 or name.startswith((CONTROL_PREFIX, TRANSCRIPT_PREFIX)):
                raise forms.ValidationError(f"{one_line(name[:80])} cannot be a label.")
        names = [name for name in names if name != self.cleaned_data.get("model")]
        stored = Checkpoint.objects.filter(label__in=names).values_list("label", flat=True)
        if taken := sorted({*stored, self.cleaned_data.get("label", "")}.intersection(names)):
            raise forms.ValidationError(f"These labels are taken: {some_of(taken)}.")
        return names

    def store_all(self) -> list[Checkpoint]:
        with write_transaction():
            first = self.store()
            same = {
                name: getattr(first, name)
                for name in self.Meta.fields
                if name in ("endpoint", "family") or "price" in name
            }
            more = [
                Checkpoint.objects.create(label=name, model=name, order=min(first.order + n, _MAX_ORDER), **same)
                for n, name in enumerate(self.cleaned_data["more_models"], 1)
            ]
        return [first, *more]


def address_of(endpoint: Endpoint, model: str) -> Address:
    try:
        return endpoint.address(model)
    except InvalidToken:
        raise forms.ValidationError(
            "The stored key cannot be decrypted with this installation's secrets. Enter it again."
        ) from None
