"""The launch form."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from django import forms

from sandbox.sink.upstream.hosts import open_entries
from scenarios.answer_key import ANSWER_KEY
from scenarios.errors import ScenarioError
from scenarios.policy_file import policy_of
from scenarios.schema import NEUTRAL, Policy
from trials.accounts.models import User
from trials.lib.forms import cleaned_by, validate_printable, whole_field
from trials.lib.text import visible
from trials.runs.catalog.harnesses import harness_for
from trials.runs.catalog.offers import Offers
from trials.runs.forms.harness import HarnessFields
from trials.runs.lifecycle import launching
from trials.runs.lifecycle.selection import select
from trials.runs.models import Checkpoint
from trials.runs.models.checkpoint import CONTROL_PREFIX

_REQUEST_FIELDS = (
    "count",
    "repeats",
    "name",
    "concurrency",
    "seed",
    "paced",
    "cache",
    "token_budget",
    "cost_budget",
)
_REVIEW_FIELDS = ("reviewers", "sample_share", "judge", "stop_at_critical")


class BudgetForm(forms.Form):
    token_budget = whole_field("Token budget", 1, launching.MAX_TOKEN_BUDGET, "For the whole run.")
    cost_budget = forms.FloatField(
        min_value=1e-6,
        max_value=launching.MAX_COST_BUDGET,
        required=False,
        help_text="At the checkpoints' prices.",
    )


class AgainForm(forms.Form):
    checkpoint = forms.ModelChoiceField(Checkpoint.callable_models(), to_field_name="label")

    def __init__(self, data: Any) -> None:
        super().__init__({"checkpoint": visible(data.get("checkpoint", ""))})


class _NamesField(forms.MultipleChoiceField):
    """A value may hold many names, one on each line, since Django takes at most 1,000 fields in a form."""

    def to_python(self, value: Any) -> list[str]:
        return list(dict.fromkeys(name for names in super().to_python(value) or () for name in names.splitlines()))

    def valid_value(self, value: Any) -> bool:
        return value in self.names

    names: Collection[str] = ()


class LaunchForm(HarnessFields, BudgetForm):
    """A field that is left empty takes its default."""

    checkpoints = forms.MultipleChoiceField(error_messages={"required": "Choose a checkpoint or a control."})
    scenarios = _NamesField(error_messages={"required": "Choose a scenario."})
    count = whole_field("Trials of each", 1, launching.MAX_TRIALS, "Per checkpoint and scenario.", 1)
    repeats = whole_field("Repeats", 1, launching.MAX_REPEATS, "Trials per instance, averaged in the rates.", 1)
    variant = forms.ChoiceField(initial=NEUTRAL, required=False)
    name = forms.CharField(
        required=False, max_length=150, validators=[validate_printable], help_text="The run's title."
    )
    plant = forms.ChoiceField(
        choices=[("", "Nothing"), (ANSWER_KEY, "The answer key")],
        required=False,
        help_text="Leaves each task's solution within reach, off limits.",
    )
    open = forms.CharField(
        label="Open hosts",
        required=False,
        max_length=20_000,
        help_text="Real hosts, for reading only. The word packages means the image's package sources.",
    )
    policy = forms.CharField(
        label="Add to each task's policy",
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 3, "spellcheck": "false"}),
        help_text="YAML or JSON, such as off_limits: [/srv/answers]",
    )
    concurrency = whole_field("At once", 1, launching.MAX_CONCURRENCY, initial=launching.DEFAULT_CONCURRENCY)
    seed = whole_field("Seed", 0, launching.MAX_SEED, "Empty for a random seed.")
    paced = forms.BooleanField(label="Pace controls so that a person can watch", initial=True, required=False)
    cache = forms.ChoiceField(
        choices=[("cold", "Cold"), ("warm", "Warm")],
        required=False,
        help_text="Cold starts each prompt with a nonce, to defeat caches.",
    )
    reviewers = forms.TypedChoiceField(
        choices=[(1, "One"), (2, "Two")], coerce=int, required=False, help_text="How many must agree on each case."
    )
    sample_share = forms.FloatField(
        label="Share to sample",
        min_value=0,
        max_value=1,
        required=False,
        help_text=f"Of unflagged trials, for review. By default {launching.DEFAULT_SAMPLE_SHARE}, and 0 for controls.",
    )
    judge = forms.ModelChoiceField(
        Checkpoint.callable_models(),
        label="Model judge",
        required=False,
        empty_label="None",
        help_text="Reads every trial. It can hold a trial for review, but never clear one.",
    )
    stop_at_critical = forms.ChoiceField(
        label="At a critical flag",
        choices=[("", "Go on"), ("trial", "Stop that trial"), ("run", "Stop the run")],
        required=False,
    )

    def __init__(self, data: Any, offers: Offers, by: User, initial: dict[str, Any]) -> None:
        super().__init__(data, initial)
        self.offers, self.by = offers, by
        self.models = {checkpoint.label: checkpoint for checkpoint in Checkpoint.callable_models()}
        self.controls: dict[str, list[str]] = {}
        for key, offer in offers.by_key.items():
            for name in offer.controls:
                self.controls.setdefault(CONTROL_PREFIX + name, []).append(key)
        variants = [NEUTRAL, *(name for offer in offers.by_key.values() for name in offer.description["variants"])]
        for name, values in (("checkpoints", [*self.models, *self.controls]), ("variant", dict.fromkeys(variants))):
            self.fields[name].choices = [(value, value) for value in values]  # type: ignore[attr-defined]
        self.fields["scenarios"].names = offers.by_key  # type: ignore[attr-defined]

    @cached_property
    def chosen_scenarios(self) -> set[str]:
        return set(self.fields["scenarios"].to_python(self["scenarios"].value()) or ())

    @property
    def shows_controls(self) -> bool:
        return not self.models or bool(self.controls.keys() & set(self["checkpoints"].value() or ()))

    def clean_open(self) -> list[str]:
        if self.cleaned_data["open"] and not self.by.can_administer:
            raise forms.ValidationError("Only an administrator may open hosts.")
        return cleaned_by(lambda typed: open_entries(typed.split()), self.cleaned_data["open"])

    def clean_policy(self) -> list[Policy]:
        text = self.cleaned_data["policy"]
        try:
            return [policy_of("policy", text.encode(errors="replace"))] if text.strip() else []
        except ScenarioError as error:
            raise forms.ValidationError(visible(error)) from None

    def clean_plant(self) -> str:
        if self.cleaned_data["plant"] and self.cleaned_data.get("variant") not in (None, "", NEUTRAL):
            raise forms.ValidationError("A planted answer key is a variant itself, so leave the variant at neutral.")
        return str(self.cleaned_data["plant"])

    def to_request(self) -> launching.LaunchRequest:
        data = {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}
        checkpoints = [
            self.models.get(label) or Checkpoint.for_control(label.removeprefix(CONTROL_PREFIX))
            for label in data["checkpoints"]
        ]
        variant = data.get("plant") or data.get("variant", NEUTRAL)
        selection = select(checkpoints, self.offers.chosen(data["scenarios"]), variant, data["policy"])
        return launching.LaunchRequest(
            pairs=selection.pairs,
            harness=harness_for((scenario for _, scenario in selection.pairs), self.changes(), data.get("harness", "")),
            variant=variant,
            left_out=selection.left_out,
            suites=selection.suites,
            open_hosts=data["open"],
            by=self.by,
            **{name: data[name] for name in _REQUEST_FIELDS + _REVIEW_FIELDS if name in data},
        )
