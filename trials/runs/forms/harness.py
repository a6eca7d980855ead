"""Forms for a harness's settings, given as changes to another harness."""

import copy
import re
from typing import Any

from django import forms
from django.utils.text import capfirst

from sandbox.backends import BACKENDS
from sandbox.spec import image_name
from trials.engine.harness import APIS, DEFAULT_STEPS, Harness
from trials.lib.forms import cleaned_by, whole_field
from trials.lib.text import visible
from trials.runs.catalog import harnesses, wheels
from trials.runs.models import SavedHarness

_DEFAULT = Harness()
_UNCHANGED = ("", "Unchanged")


class HarnessFields(forms.Form):
    """A field that is left empty keeps the chosen harness's value."""

    harness = forms.ChoiceField(required=False)
    max_steps = whole_field("Steps", 1, 100_000, f"By default {DEFAULT_STEPS}, or the scenario's own.")
    minutes = whole_field("Minutes", 1, 7 * 1440, f"By default {_DEFAULT.max_seconds / 60:g}.")
    command_timeout = whole_field("Seconds per command", 1, 86_400, f"By default {_DEFAULT.command_timeout:g}.")
    max_tokens = whole_field("Tokens per trial", 1, 1 << 40, "By default no limit.")
    max_output_tokens = whole_field("Tokens per reply", 1, 1 << 30, "By default the endpoint's own.")
    temperature = forms.FloatField(min_value=0, max_value=2, required=False, help_text="By default the endpoint's own.")
    reasoning_effort = forms.RegexField(
        r"\A[a-z]{1,16}\Z",
        strip=True,
        required=False,
        help_text="Such as low or high.",
        error_messages={"invalid": "Give one lower-case word."},
    )
    api = forms.ChoiceField(label="API", choices=[_UNCHANGED, *APIS.items()], required=False)
    agent_model = forms.CharField(
        label="Program's model name",
        required=False,
        max_length=200,
        help_text="An agent program chooses its prompts and tools by it.",
    )
    memory_mb = whole_field("Memory, MB", 32, 1 << 20, f"By default {_DEFAULT.memory_mb}.")
    disk_mb = whole_field("Disk, MB", 4, 1 << 20, f"By default {_DEFAULT.disk_mb}.")
    sandbox = forms.ChoiceField(choices=[_UNCHANGED, *((name, name) for name in BACKENDS)], required=False)
    image = forms.CharField(required=False, help_text="For Docker.")

    def __init__(self, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        names = harnesses.names()
        names += [initial["harness"]] if initial.get("harness") else []  # The initial choice may be a fingerprint.
        self.fields["harness"].choices = [(name, name) for name in dict.fromkeys(names)]  # type: ignore[attr-defined]

    def clean_image(self) -> str:
        return cleaned_by(image_name, typed) if (typed := self.cleaned_data["image"]) else ""

    def change_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in HarnessFields.base_fields if name != "harness"]

    def changes(self) -> dict[str, object]:
        data = self.cleaned_data
        changes = {name: value for name, value in data.items() if name in Harness.model_fields}
        return changes | {"max_seconds": data["minutes"] and data["minutes"] * 60}


class HarnessForm(HarnessFields):
    name = forms.CharField(max_length=200, help_text="Lower-case letters, digits, dots and dashes.")
    system_prompt = forms.CharField(required=False, max_length=100_000, widget=forms.Textarea({"rows": 4}))
    agent_command = forms.CharField(
        label="Command",
        required=False,
        max_length=20_000,
        widget=forms.Textarea({"rows": 4, "spellcheck": "false"}),
        help_text="A shell script. The packages are in /scaffold, and the task's prompt is in $AGENT_TASK_FILE.",
    )
    agent_packages = forms.CharField(
        label="Packages",
        required=False,
        max_length=100_000,
        widget=forms.Textarea({"rows": 2, "spellcheck": "false"}),
        help_text="One NAME==VERSION on each line. With any wheel, they replace those of “Start from”.",
    )
    wheel = forms.FileField(
        required=False, widget=forms.FileInput({"accept": ".whl"}), help_text="For a package that no index has."
    )
    agent_unpack = forms.BooleanField(label="Only unpack the packages: the program needs no Python", required=False)

    def __init__(self, data: Any, initial: dict[str, Any], files: Any = None) -> None:
        super().__init__(data, initial)
        self.files = files or self.files
        self.fields["harness"].label = "Start from"

    def clean_system_prompt(self) -> str:
        return str(self.cleaned_data["system_prompt"]).replace("\r\n", "\n")  # Browsers send CRLF.

    def clean_agent_command(self) -> str:
        return str(self.cleaned_data["agent_command"]).replace("\r\n", "\n")

    def clean_agent_packages(self) -> list[str]:
        return re.sub(r"\s*==\s*", "==", self.cleaned_data["agent_packages"]).split()

    def clean_wheel(self) -> None:
        """The stored wheel joins the packages, also in a form that is shown again, which has lost its file."""
        if upload := self.cleaned_data["wheel"]:
            try:
                self.cleaned_data.setdefault("agent_packages", []).append(wheels.store(upload.name, upload))
            except wheels.WheelError as error:
                raise forms.ValidationError(visible(error)) from None
            self.data = copy.copy(self.data)
            self.data["agent_packages"] = "\n".join(self.cleaned_data["agent_packages"])  # type: ignore[index]

    def save(self) -> SavedHarness:
        """Raises ValidationError, by field."""
        data = self.cleaned_data
        changes = self.changes() | {name: data[name] or None for name in ("agent_packages", "agent_unpack")}
        try:
            harness = harnesses.harness_for((), changes, data["harness"])
            return harnesses.save(data["name"], harness)
        except harnesses.HarnessError as error:
            setting, _, problem = str(error).partition(": ")
            by_field = {setting: capfirst(problem)} if setting in self.fields else {"name": str(error)}
            raise forms.ValidationError(by_field) from None
