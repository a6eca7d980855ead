"""The page of one trial."""

from typing import get_args

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from scenarios.schema import Category
from trials.accounts.access import person
from trials.record import kinds
from trials.record.events import Data
from trials.results.search.finding import matching, neighbours
from trials.results.search.query import QueryError, parse
from trials.review import verdicts
from trials.review.changed_files import inline_changes
from trials.runs.catalog.harnesses import name_of
from trials.runs.lifecycle.forking import why_unforkable
from trials.runs.models import Trial


def viewer(request: HttpRequest, trial_id: str) -> HttpResponse:
    trial = get_object_or_404(Trial.objects.select_related("scenario", "checkpoint", "run"), pk=trial_id)
    user = person(request)
    given = verdicts.visible_to(user, trial)
    cited = [flag.evidence[0] for flag in trial.flags.all() if flag.holds and flag.evidence]
    start = trial.events.filter(seq=1, kind="start").first() if trial.run.caller else None
    context = {
        "sample": start and start.parsed().read(kinds.Start).sample,
        "trial": trial,
        "outcome": trial.outcome_for(user),
        "harness_name": name_of(trial.run.fingerprint),
        "origin": trial.transcript_only and trial.events.get(seq=1).parsed().read(kinds.Start).transcript,
        "categories": get_args(Category),
        "changes": inline_changes(trial),
        "query": None,
        "verdicts": given,
        "current_verdicts": verdicts.current_verdicts(given),
        "first_flagged": min(cited) if cited and trial.end_reason else None,
    }
    if user.can_operate:  # A list's neighbours, tags and comments could all tell a reviewer the checkpoint.
        context |= {"may_fork": not why_unforkable(trial), "answers": trial.answers.select_related("question")}
        context |= _place_in_list(trial, request.GET.get("q"))
        context |= {"tags": list(trial.tags.all()), "comments": list(trial.comments.select_related("author"))}
    return render(request, "runs/trial.html", context)


def _place_in_list(trial: Trial, query: str | None) -> Data:
    """The list is that of the query which led here, or else the trial's run."""
    try:
        listed = matching(parse(f"run:{trial.run_id}" if query is None else query))
    except QueryError:
        return {}
    previous, following = neighbours(listed, trial)
    return {"previous": previous, "next": following, "query": query}
