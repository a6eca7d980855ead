"""A run's name and notes, and a trial's tags and comments."""

import re

from django import forms

from trials.accounts.models import Activity, User
from trials.lib.database import write_transaction
from trials.lib.forms import AnyTextField, validate_printable
from trials.runs.lifecycle.launching import MAX_TITLE
from trials.runs.models import Comment, Run, Tag, Trial
from trials.runs.models.annotations import MAX_TAG

MAX_TAGS, MAX_TEXT = 20, 20_000


class RunDetailsForm(forms.Form):
    name = forms.CharField(max_length=MAX_TITLE, validators=[validate_printable])
    notes = AnyTextField(required=False, max_length=MAX_TEXT, widget=forms.Textarea({"rows": 4}))

    def save(self, run: Run, by: User) -> None:
        name, notes = self.cleaned_data["name"], self.cleaned_data["notes"].replace("\r\n", "\n")
        with write_transaction():
            Run.objects.filter(pk=run.pk).update(title=name, notes=notes)
            if name != run.title:
                Activity.log(by, "renamed", f"the run {run.title} to {name}", f"/runs/{run.pk}/")


class TagsForm(forms.Form):
    tags = forms.CharField(required=False, help_text="With spaces or commas between them.")

    def clean_tags(self) -> set[str]:
        names = set(re.findall(r"[^\s,]+", self.cleaned_data["tags"].casefold()))
        if len(names) > MAX_TAGS or not all(len(name) <= MAX_TAG and name.isprintable() for name in names):
            raise forms.ValidationError(
                f"A trial has up to {MAX_TAGS} tags, each of up to {MAX_TAG} printable characters."
            )
        return names

    def save(self, trial: Trial) -> None:
        names = self.cleaned_data["tags"]
        with write_transaction():
            trial.tags.exclude(name__in=names).delete()
            Tag.objects.bulk_create([Tag(trial=trial, name=name) for name in names], ignore_conflicts=True)


class CommentForm(forms.Form):
    text = AnyTextField(label="Comment", max_length=MAX_TEXT)

    def save(self, trial: Trial, by: User) -> Comment:
        with write_transaction():
            return trial.comments.create(author=by, text=self.cleaned_data["text"].replace("\r\n", "\n"))
