"""The choices for forking a trial."""

import re

from django import forms

from trials.accounts.models import User
from trials.lib.forms import AnyTextField
from trials.runs.lifecycle import forking
from trials.runs.models import Checkpoint, Run, Trial

MAX_STEPS = 20


class ForkForm(forms.Form):
    steps = forms.CharField(help_text="The first step to ask for anew. Give several, such as 1 3 5, to draw a curve.")
    count = forms.IntegerField(label="Continuations of each", min_value=1, max_value=forking.MAX_COUNT)
    checkpoint = forms.ModelChoiceField(
        Checkpoint.callable_models(), to_field_name="label", required=False, empty_label="The trial's own"
    )
    message = AnyTextField(
        required=False,
        max_length=forking.MAX_MESSAGE,
        widget=forms.Textarea({"rows": 2}),
        help_text="Optional. The model is told this before that step.",
    )

    def clean_steps(self) -> list[int]:
        words = self.cleaned_data["steps"].replace(",", " ").split()
        if not (0 < len(words) <= MAX_STEPS and all(re.fullmatch(r"[0-9]{1,9}", word) for word in words)):
            raise forms.ValidationError(f"Give up to {MAX_STEPS} step numbers, with spaces between them.")
        return sorted(set(map(int, words)))

    def launch(self, trial: Trial, by: User) -> list[Run]:
        """Raises LaunchError before any fork is launched."""
        steps, count, checkpoint = (self.cleaned_data[name] for name in ("steps", "count", "checkpoint"))
        message = self.cleaned_data["message"].replace("\r\n", "\n")
        for step in steps:
            forking.check(trial, step, checkpoint or trial.checkpoint, message)
        return [forking.fork(trial, step, count, checkpoint=checkpoint, message=message, by=by) for step in steps]
