"""How forms are drawn, and the fields that several of them use."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import ProhibitNullCharactersValidator
from django.forms.renderers import TemplatesSetting


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


class AnyTextField(forms.CharField):
    """For a `LosslessField`: a reviewer may paste anything that a trial printed."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.validators = [v for v in self.validators if not isinstance(v, ProhibitNullCharactersValidator)]


def validate_printable(text: str) -> None:
    if not text.isprintable():
        raise ValidationError("Use printable characters only.")
