"""Adding and changing a checkpoint and its endpoint."""

from typing import Any

from cryptography.fernet import InvalidToken
from django import forms

from trials.engine.models.endpoint import Address, clean_base_url, clean_key
from trials.lib.database import writing
from trials.lib.forms import cleaned_by
from trials.runs import keys
from trials.runs.models import Checkpoint, Endpoint
from trials.runs.models.checkpoint import CONTROL_PREFIX


class EndpointFields(forms.Form):
    base_url = forms.CharField(
        label="Base URL",
        max_length=500,
        help_text="Any OpenAI-compatible server.",
        widget=forms.TextInput({"placeholder": "http://127.0.0.1:8080/v1", "spellcheck": "false"}),
    )
    key = forms.CharField(
        label="API key",
        required=False,
        max_length=4000,
        help_text="Stored encrypted, and never shown again. Leave it empty if the server needs none.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )

    def clean_base_url(self) -> str:
        return cleaned_by(clean_base_url, typed) if (typed := self.cleaned_data["base_url"]) else ""

    def clean_key(self) -> str:
        # A page with errors cannot show the key again, so it would be dropped without a word.
        if self.data.get("had_key") and not self.cleaned_data["key"]:
            raise forms.ValidationError("Enter the key again. To go without one, save once more.")
        return cleaned_by(clean_key, self.cleaned_data["key"])


class EndpointForm(EndpointFields):
    forget_key = forms.BooleanField(label="Forget the stored key", required=False)

    def __init__(self, data: Any, endpoint: Endpoint) -> None:
        super().__init__(data, initial={"base_url": endpoint.base_url})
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
        self._endpoint.base_url = self.cleaned_data["base_url"]
        if not self._keeps_key:
            self._endpoint.encrypted_key = keys.encrypt(self.cleaned_data["key"])
        self._endpoint.save()


class CheckpointForm(EndpointFields, forms.ModelForm):  # type: ignore[type-arg]
    """The endpoint is one that is known already, or a new one from `base_url` and `key`."""

    class Meta:
        model = Checkpoint
        fields = ("endpoint", "model", "label", "family", "order", "weights_digest")
        help_texts = {  # noqa: RUF012
            "model": "The name that the endpoint knows it by.",
            "label": "Its name in runs and in the register. Defaults to the model.",
            "family": "Checkpoints of one family are listed together.",
            "order": "Its place in the family, such as the training step.",
            "weights_digest": "Optional. It is published with the results.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in ("base_url", "label", "order"):
            self.fields[name].required = False
        self.fields["endpoint"].empty_label = "A new endpoint"  # type: ignore[attr-defined]

    def clean(self) -> dict[str, Any]:
        super().clean()
        data = self.cleaned_data
        if "label" in data and "model" in data:
            data["label"] = data["label"] or data["model"]
            if data["label"].startswith(CONTROL_PREFIX):
                self.add_error("label", f"Labels that start with {CONTROL_PREFIX} belong to controls.")
        data["order"] = data.get("order") or 0
        if not (data.get("endpoint") or data.get("base_url") or self.has_error("base_url")):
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
        return (
            address_of(data["endpoint"], data["model"])
            if data["endpoint"]
            else Address(data["base_url"], data["model"], data["key"])
        )

    def store(self) -> Checkpoint:
        checkpoint: Checkpoint = self.instance
        checkpoint.label = self.cleaned_data["label"]
        with writing():
            if checkpoint.endpoint is None:
                key = keys.encrypt(self.cleaned_data["key"])
                checkpoint.endpoint = Endpoint.objects.create(base_url=self.cleaned_data["base_url"], encrypted_key=key)
            checkpoint.save()
        return checkpoint


def address_of(endpoint: Endpoint, model: str) -> Address:
    try:
        return Address(endpoint.base_url, model, endpoint.read_key())
    except InvalidToken:
        raise forms.ValidationError("The stored key was encrypted under other secrets. Enter it again.") from None
