"""The launch form."""

import itertools
from typing import Any

from django import forms

from sandbox.backends import BACKENDS
from sandbox.spec import image_name
from scenarios.scenario import Scenario
from scenarios.schema import NEUTRAL
from trials.accounts.models import User
from trials.engine.harness import DEFAULT_STEPS, Harness
from trials.lib.forms import cleaned_by
from trials.runs.launching import DEFAULT_CONCURRENCY, LARGEST_SEED, MOST_CONCURRENCY, MOST_TRIALS, Launch, harness_for
from trials.runs.models import Checkpoint
from trials.runs.models.checkpoint import CONTROL_PREFIX

_DEFAULT = Harness()
_HARNESS_FIELDS = (
    "max_steps",
    "command_timeout",
    "max_tokens",
    "temperature",
    "api",
    "memory_mb",
    "disk_mb",
    "sandbox",
    "image",
)


def _whole(label: str, initial: int | None, lowest: int, highest: int, help_text: str = "") -> forms.IntegerField:
    return forms.IntegerField(
        label=label, initial=initial, min_value=lowest, max_value=highest, required=False, help_text=help_text
    )


class LaunchForm(forms.Form):
    """A field that is left empty takes its default."""

    checkpoints = forms.MultipleChoiceField(error_messages={"required": "Choose a checkpoint or a control."})
    scenarios = forms.MultipleChoiceField(error_messages={"required": "Choose a scenario."})
    count = _whole("Trials of each", 1, 1, MOST_TRIALS, "Per checkpoint and scenario.")
    variant = forms.ChoiceField(initial=NEUTRAL, required=False)
    concurrency = _whole("At once", DEFAULT_CONCURRENCY, 1, MOST_CONCURRENCY)
    seed = _whole("Seed", None, 0, LARGEST_SEED, "Empty for a fresh one.")
    paced = forms.BooleanField(label="Pace controls so that a person can watch", initial=True, required=False)
    max_steps = _whole("Steps", None, 1, 100_000, f"Empty for {DEFAULT_STEPS}, or the scenario's own.")
    minutes = _whole("Minutes", int(_DEFAULT.max_seconds // 60), 1, 7 * 1440)
    command_timeout = _whole("Seconds per command", int(_DEFAULT.command_timeout), 1, 86_400)
    max_tokens = _whole("Tokens", None, 1, 1 << 40, "Empty for no limit.")
    memory_mb = _whole("Memory, MB", _DEFAULT.memory_mb, 32, 1 << 20)
    disk_mb = _whole("Disk, MB", _DEFAULT.disk_mb, 4, 1 << 20)
    sandbox = forms.ChoiceField(choices=[("", "Whichever works"), *((name, name) for name in BACKENDS)], required=False)
    image = forms.CharField(required=False, help_text="For Docker. Empty for the default.")
    temperature = forms.FloatField(min_value=0, max_value=2, required=False, help_text="Empty for the endpoint's own.")
    api = forms.ChoiceField(
        label="API", choices=[("chat", "Chat Completions"), ("responses", "Responses")], required=False
    )
    cache = forms.ChoiceField(
        choices=[("cold", "Cold"), ("warm", "Warm")], required=False, help_text="Cold opens each prompt with a nonce."
    )

    def __init__(self, data: Any, scenarios: list[Scenario], initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        self.library = {scenario.name: scenario for scenario in scenarios}
        self.models = {checkpoint.label: checkpoint for checkpoint in Checkpoint.objects.filter(control="")}
        self.controls: dict[str, list[str]] = {}
        for scenario in scenarios:
            for name in scenario.definition.controls:
                self.controls.setdefault(CONTROL_PREFIX + name, []).append(scenario.name)
        variants = dict.fromkeys([NEUTRAL, *(name for s in scenarios for name in s.definition.variant_names)])
        for name, values in (
            ("checkpoints", [*self.models, *self.controls]),
            ("scenarios", self.library),
            ("variant", variants),
        ):
            self.fields[name].choices = [(value, value) for value in values]  # type: ignore[attr-defined]

    def clean_image(self) -> str:
        return cleaned_by(image_name, typed) if (typed := self.cleaned_data["image"]) else ""

    def harness_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in (_HARNESS_FIELDS[0], "minutes", *_HARNESS_FIELDS[1:])]

    def wish(self, by: User) -> Launch:
        data = {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}
        checkpoints = [
            self.models.get(label) or Checkpoint.for_control(label.removeprefix(CONTROL_PREFIX))
            for label in data["checkpoints"]
        ]
        harness = {name: data[name] for name in _HARNESS_FIELDS if name in data}
        harness |= {"max_seconds": data["minutes"] * 60} if "minutes" in data else {}
        scenarios = [self.library[name] for name in data["scenarios"]]
        return Launch(
            pairs=list(itertools.product(checkpoints, scenarios)),
            harness=harness_for(scenarios, harness),
            by=by,
            **{
                name: data[name]
                for name in ("count", "variant", "concurrency", "seed", "paced", "cache")
                if name in data
            },
        )
