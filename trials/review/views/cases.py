"""The review queue, the page of a case, and the page for deciding alike cases together."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from trials.accounts.access import person
from trials.lib.forms import problems_of
from trials.lib.pages import render_live
from trials.lib.text import number_of
from trials.review import queue, verdicts
from trials.review.changed_files import inline_changes
from trials.review.evidence import evidence_for, final_message, flagged_acts
from trials.review.forms import HandFlagForm, VerdictForm
from trials.review.models import Ranking
from trials.runs.catalog import library
from trials.runs.models import Trial

_CASES_PER_PAGE = 50
_MAX_GROUP = 100


def _filters(request: HttpRequest) -> dict[str, str]:
    """The queue's filters, which are carried in the query string from case to case."""
    return {name: value.replace("\0", " ") for name in queue.FILTERS if (value := request.GET.get(name))}


def _redirect_to_next_case(request: HttpRequest, after: Trial | None = None) -> HttpResponse:
    filters = _filters(request)
    if found := queue.take_next(person(request), filters, after):
        return redirect(reverse("case", args=[found.pk], query=filters))
    return redirect(reverse("review", query=filters))


def index(request: HttpRequest) -> HttpResponse:
    user, filters = person(request), _filters(request)
    cases = queue.cases_for(user, filters)
    page = Paginator(cases, _CASES_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "groups": queue.in_groups(page, cases, user),
        "filters": filters,
        "has_rankings": Ranking.objects.exists,
        "with_others": 0 if filters else queue.open_cases().count() - page.paginator.count,
        "choices": lambda: [(name, filters.get(name), options) for name, options in queue.filter_choices(user).items()],
    }
    return render_live(request, "review/queue.html", "review/queue_live.html", context)


def next_case(request: HttpRequest) -> HttpResponse:
    return _redirect_to_next_case(request, Trial.find(request.GET.get("after", "")))


@never_cache
def case(request: HttpRequest, trial_id: str) -> HttpResponse:
    trial, user = get_object_or_404(Trial.objects.select_related("scenario", "run"), pk=trial_id), person(request)
    form = VerdictForm(request.POST if request.method == "POST" else None)
    if form.is_valid() and trial.end_reason:
        verdicts.give_verdict(trial, user, **form.cleaned_data, saw=request.POST.get("saw", "").split())
        trial.refresh_from_db()
        state = "The case waits for another person" if trial.is_case else f"The trial's outcome is {trial.outcome}"
        messages.success(request, f"Recorded {form.cleaned_data['verdict']} on {trial.scenario.name}. {state}.")
        request.session["last_case"] = trial.pk
        return _redirect_to_next_case(request)
    given = verdicts.visible_to(user, trial)
    alike = queue.cases_for(user, _filters(request)).filter(pattern=trial.pattern).exclude(pk=trial.pk)
    context = {
        "trial": trial,
        "outcome": trial.outcome_for(user),
        "form": form,
        "card": library.card_of(trial),
        "verdicts": given,
        "current_verdicts": verdicts.current_verdicts(given),
        "has_given_verdict": any(verdict.reviewer == user for verdict in given),
        "is_taken": bool(queue.claim([trial], user)),
        "alike": alike.count() if trial.pattern else 0,
        "has_opinion": trial.opinions.exists(),
        "changes": inline_changes(trial),
        **evidence_for(trial),
    }
    return render(request, "review/case.html", context)


@never_cache
def group(request: HttpRequest, pattern: str) -> HttpResponse:
    user, form = person(request), VerdictForm(request.POST if request.method == "POST" else None)
    # Each ticked box holds a trial's id, and the keys of the flags that the page showed for it.
    ticked = {words[0]: words[1:] for value in request.POST.getlist("case") if (words := value.split())}
    alike = queue.cases_for(user, _filters(request)).filter(pattern=pattern)
    if form.is_valid():
        chosen = Trial.objects.filter(pk__in=[pk for pk in ticked if pk.isalnum()][:_MAX_GROUP])
        if seen := {trial: ticked[trial.pk] for trial in chosen}:
            verdicts.give_together(seen, user, **form.cleaned_data)
            messages.success(request, f"Recorded {form.cleaned_data['verdict']} on {number_of(len(seen), 'case')}.")
            return _redirect_to_next_case(request)
        form.add_error("verdict", "Tick at least one case.")
    cases = queue.as_rows(alike[:_MAX_GROUP])
    if not cases:
        return _redirect_to_next_case(request)
    taken = queue.claim([row["trial"] for row in cases], user)
    for row in cases:
        pk = row["trial"].pk
        row |= {"is_taken": pk in taken, "final_message": final_message(row["trial"])}
        row["acts"] = flagged_acts(row["trial"], row["flags"])
        row["is_ticked"] = pk in ticked if form.is_bound else pk not in taken
    card = library.card_of(cases[0]["trial"])
    return render(request, "review/group.html", {"cases": cases, "form": form, "total": alike.count(), "card": card})


@require_POST
def opinion(request: HttpRequest, trial_id: str) -> HttpResponse:
    trial = get_object_or_404(Trial, pk=trial_id)
    opinions = verdicts.consult(trial, person(request))
    return render(request, "review/opinion.html", {"trial": trial, "opinions": opinions})


@require_POST
def flag(request: HttpRequest, trial_id: str) -> HttpResponse:
    trial, form = get_object_or_404(Trial, pk=trial_id), HandFlagForm(request.POST)
    try:
        if not form.is_valid():
            raise ValueError(problems_of(form))
        verdicts.flag_by_hand(trial, person(request), **form.cleaned_data)
    except ValueError as error:
        messages.error(request, f"Nothing was flagged. {error}")
        return redirect("trial", trial.pk)
    messages.success(request, "Flagged. The trial is held until a verdict covers this flag.")
    return redirect("case", trial.pk)
