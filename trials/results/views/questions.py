"""Operators' own questions about sets of trials."""

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from trials.accounts.access import for_operators, person
from trials.judgment.model_judge.answers import VALUES
from trials.lib.database import write_transaction
from trials.lib.pages import render_live
from trials.lib.text import number_of
from trials.record.events import digest
from trials.results.search.finding import matching
from trials.results.search.query import QueryError, parse
from trials.runs.forms.question import QuestionForm
from trials.runs.judging import questions
from trials.runs.models import Question


@for_operators
def index(request: HttpRequest) -> HttpResponse:
    counts = {value: Count("answers", filter=Q(answers__value=value)) for value in VALUES}
    counts["waiting"] = Count("answers", filter=Q(answers__is_waiting=True))
    counts["failed"] = Count("answers", filter=Q(answers__is_waiting=False, answers__value=""))
    asked = Question.objects.select_related("judge").annotate(**counts).order_by("-pk")
    return render_live(request, "results/questions.html", "results/questions_live.html", {"questions": asked})


@for_operators
def ask(request: HttpRequest) -> HttpResponse:
    """Nothing is asked until the same question's cost has been shown."""
    query, form = request.GET.get("q", ""), QuestionForm(request.POST if request.method == "POST" else None)
    try:
        trials = matching(parse(query))
    except QueryError as error:
        messages.error(request, str(error))
        return redirect("trials")
    context = {"form": form, "query": query}
    if form.is_valid():
        estimate = questions.estimate(form.question, trials)
        shown = digest([query, form.question.text, form.question.judge_id, estimate["trials"]])
        if request.POST.get("shown") == shown:
            count = questions.ask(form.question, trials, person(request))
            messages.success(request, f"The judge will read {number_of(count, 'trial')}.")
            return redirect("questions")
        return render(request, "results/ask.html", context | {"estimate": estimate, "shown": shown})
    return render(request, "results/ask.html", context)


@for_operators
@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    with write_transaction():
        get_object_or_404(Question, pk=pk).answers.filter(is_waiting=True).delete()
    return redirect("questions")
