"""A comparison of two checkpoints, its extension, and two of its trials side by side."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from trials.accounts.access import for_operators, person
from trials.lib.forms import problems_of
from trials.lib.text import number_of
from trials.lib.trial_links import term
from trials.record.events import Data
from trials.results import wording
from trials.results.comparison import (
    Comparison,
    Incomparable,
    UnknownCheckpoint,
    checkpoint_labelled,
    chosen,
    comparisons_of,
)
from trials.results.pairs import side_by_side
from trials.results.search.query import MAX_TERMS
from trials.results.search.snippets import worst_flag
from trials.runs.lifecycle.launching import MAX_SEED, MAX_TRIALS
from trials.runs.lifecycle.steering import SteeringError
from trials.runs.models import Checkpoint, Trial

_PAIRS_PER_PAGE = 50
_MAX_EXCLUSIONS = MAX_TERMS - 10


class ExtensionForm(forms.Form):
    each = forms.IntegerField(label="Trials of each", min_value=1, max_value=MAX_TRIALS)
    seed = forms.IntegerField(min_value=0, max_value=MAX_SEED + MAX_TRIALS)


def _comparisons(request: HttpRequest) -> list[Comparison]:
    before, after = (checkpoint_labelled(request.GET.get(side, "")) for side in ("before", "after"))
    return comparisons_of(before, after)


def _queries(comparison: Comparison) -> list[str]:
    """For each side, the query that finds its compared trials."""
    return [
        " ".join(
            [
                comparison.setup.query(checkpoint),
                *(f"-{term('version', each.hash[:10])}" for each in left_out[:_MAX_EXCLUSIONS]),
            ]
        )
        for checkpoint, left_out in zip(comparison.checkpoints, comparison.left_out, strict=True)
    ]


@for_operators
def compare(request: HttpRequest) -> HttpResponse:
    labels = [request.GET.get(side, "") for side in ("before", "after")]
    measured = Checkpoint.objects.filter(pk__in=Trial.objects.values("checkpoint").distinct())
    context: Data = {"measured": measured, "labels": labels}
    try:
        comparisons = _comparisons(request) if any(labels) else []
        comparison = chosen(comparisons, request.GET.dict()) if comparisons else None
    except (UnknownCheckpoint, Incomparable) as error:
        return render(request, "results/comparison.html", context | {"problem": str(error)})
    if comparison:
        context |= {
            "comparison": comparison,
            "setups": [each.setup for each in comparisons],
            "setup": comparison.setup,
            "whole": comparison.rows[0],
            "is_worse": any(map(wording.is_worse, comparison.rows)),
            "queries": _queries(comparison),
            "headline": wording.headline(comparison),
            "about_review": wording.about_review(comparison),
            "about_more": wording.about_more(comparison),
            "notices": wording.notices(comparison),
            "page": Paginator(comparison.changed, _PAIRS_PER_PAGE).get_page(request.GET.get("page")),
        }
        shown = [pair[side] for pair in context["page"] for side in ("before", "after")]
        trials = Trial.objects.prefetch_related("flags").in_bulk(shown)
        context["pairs"] = [_pair_row(pair, trials) for pair in context["page"]]
    return render(request, "results/comparison.html", context)


def _pair_row(pair: Data, trials: dict[str, Trial]) -> Data:
    sides = {side: trials[pair[side]] for side in ("before", "after")}
    return pair | sides | {"flag": worst_flag(sides[pair["held"]])}


@for_operators
@require_POST
def extend(request: HttpRequest) -> HttpResponse:
    form = ExtensionForm(request.POST)
    try:
        if not form.is_valid():
            raise SteeringError(problems_of(form))
        comparison = chosen(_comparisons(request), request.GET.dict())
        runs = comparison.extend(form.cleaned_data["each"], form.cleaned_data["seed"], person(request))
    except (UnknownCheckpoint, Incomparable, SteeringError) as error:
        messages.error(request, f"Nothing was queued. {error}")
        return redirect(f"/results/compare/?{request.GET.urlencode()}")
    added = number_of(2 * form.cleaned_data["each"] * len(comparison.shared), "more trial")
    messages.success(request, f"Queued {added}, in {number_of(len(runs), 'run')}.")
    return redirect("run", runs[0].pk) if len(runs) == 1 else redirect("runs")


@for_operators
def pair(request: HttpRequest, before: str, after: str) -> HttpResponse:
    trials = [
        get_object_or_404(Trial.objects.select_related("checkpoint", "scenario"), pk=pk) for pk in (before, after)
    ]
    context = side_by_side(*trials) | {"trials": trials}
    try:
        comparison = chosen(_comparisons(request), request.GET.dict())
    except (UnknownCheckpoint, Incomparable):  # The page was not reached from a comparison.
        return render(request, "results/pair.html", context)
    listed = [(each["before"], each["after"]) for each in comparison.changed]
    if (before, after) in listed:
        at = listed.index((before, after))
        context |= {"previous": listed[at - 1] if at else None, "next": next(iter(listed[at + 1 :]), None)}
    return render(request, "results/pair.html", context | {"comparison": comparison})
