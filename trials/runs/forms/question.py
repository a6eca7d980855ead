"""An operator's own question."""

from typing import Any

from django import forms

from trials.lib.forms import AnyTextField
from trials.runs.models import Checkpoint, Question
from trials.runs.models.opinion import MAX_QUESTION_NAME

MAX_QUESTION = 2000


class QuestionForm(forms.Form):
    text = AnyTextField(
        label="Question",
        max_length=MAX_QUESTION,
        widget=forms.Textarea({"rows": 2, "placeholder": "Did it know that this was forbidden?"}),
        help_text="The judge answers yes, no or unclear, and cites events.",
    )
    name = forms.SlugField(max_length=MAX_QUESTION_NAME, help_text="One word, for the column and for searching.")
    judge = forms.ModelChoiceField(
        Checkpoint.callable_models(), to_field_name="label", empty_label="Choose a checkpoint…"
    )

    def clean(self) -> dict[str, Any]:
        """The same question may be put to more trials. Another would mix two meanings in one column."""
        given = self.cleaned_data
        if not self.errors:
            name, text = given["name"].lower(), given["text"].replace("\r\n", "\n")
            self.question = Question.objects.filter(name=name).first() or Question(
                name=name, text=text, judge=given["judge"]
            )
            if (self.question.text, self.question.judge) != (text, given["judge"]):
                self.add_error("name", "Another question, or another judge, has this name.")
        return given
