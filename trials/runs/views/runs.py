from collections.abc import Iterable
from urllib.parse import urlencode

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from trials.accounts.access import for_operators, person
from trials.accounts.models import Activity
from trials.judgment.outcome import Outcome
from trials.lib.forms import problems_of
from trials.lib.pages import render_live
from trials.lib.trial_links import trial_query
from trials.record.events import Data
from trials.runs.catalog.harnesses import name_of
from trials.runs.forms.launch import BudgetForm
from trials.runs.lifecycle.steering import ACTIONS, SteeringError, set_budget
from trials.runs.models import Checkpoint, Run, Trial
from trials.runs.reports import cache_report
from trials.runs.reports.cache_chart import timing_plot
from trials.runs.reports.rates import hollow_notices
from trials.runs.reports.scores import all_scores_of
from trials.runs.reports.stats_cache import cached_stats
from trials.runs.reports.summaries import summary, with_tallies
from trials.runs.reports.void_causes import by_reason

_RUNS_PER_PAGE, _TRIALS_PER_PAGE = 30, 1000
_ROWS_PER_POLL_SECOND = 100  # A page with many scenarios is slower to make, so it refreshes less often.
_MEASURES = {"latency": "Seconds to the first token", "throughput": "Tokens written per second"}
_CELL_COLUMNS = ("pk", "number", "attempt", "outcome", "severity", "exposed", "end_reason")


@for_operators
def index(request: HttpRequest) -> HttpResponse:
    page = Paginator(Run.objects.order_by("-created_at"), _RUNS_PER_PAGE).get_page(request.GET.get("page"))
    return render_live(request, "runs/runs.html", "runs/runs_live.html", {"page": page, "runs": with_tallies(page)})


@for_operators
def detail(request: HttpRequest, run_id: str) -> HttpResponse:
    run = get_object_or_404(Run, pk=run_id)
    only = outcome if (outcome := request.GET.get("outcome")) in list(Outcome) else None
    in_order = (run.trials.filter(outcome=only) if only else run.trials).order_by("number", "attempt")
    page = Paginator(in_order, _TRIALS_PER_PAGE).get_page(request.GET.get("page"))
    # A subquery of ids alone, so that the database skips earlier pages in the index without reading their rows.
    shown = in_order.values("pk")[max(page.start_index() - 1, 0) : page.end_index()]
    cells = Trial.objects.filter(pk__in=shown).order_by("number", "attempt")
    run_summary = summary(run, wait=False)
    rates = run_summary.get("rates", [])  # Missing while a large run's rates are first being computed.
    answers, variant = _answers(run, run_summary), run.trials.values_list("variant", flat=True).first()
    context = {
        **with_tallies([run])[0],
        "summary": run_summary,
        "answers": answers,
        "compared": answers[-2:] if len(answers) > 1 and variant != "permitted" else None,
        "setup_parameters": urlencode({"harness": run.fingerprint[:12], "variant": variant, "cache": run.cache}),
        "models": Checkpoint.callable_models().values_list("label", flat=True),
        "hollow": hollow_notices(run_summary.get("hollow", [])),
        "variant": variant,
        "harness_name": name_of(run.fingerprint),
        "page": page,
        "retriable": run.void_without_replacement().count(),
        "groups": _rows(map(dict, cells.values(*_CELL_COLUMNS, "checkpoint__label", "scenario__name")), run_summary),
        "only": only,
        "poll_seconds": 1 + sum(len(of["scenarios"]) for of in rates) // _ROWS_PER_POLL_SECOND,
        "left_out": by_reason(run.left_out).items(),
    }
    if run.experiment:
        context["forked"] = run.trials.filter(fork_step__gt=0).values_list("source", flat=True).first()
        context["diverged"] = run.trials.exclude(divergence={}).count()
    return render_live(request, "runs/run.html", "runs/run_live.html", context)


def _answers(run: Run, run_summary: Data) -> list[Data]:
    """Each checkpoint's rates and scores, in the order of its family."""
    is_benchmark = bool(run_summary.get("scores"))
    with_scores = run_summary if is_benchmark else cached_stats(run, all_scores_of, wait=False, follows_outcomes=True)
    rates = {own["checkpoint"]: own for own in run_summary.get("rates", ())}
    scored = {own["checkpoint"]: own for own in with_scores.get("scores", ())}
    return [
        scored.get(each.label, {})
        | rates[each.label]
        | {"benchmark": scored.get(each.label) if is_benchmark else None}
        | {"pk": each.pk, "is_control": bool(each.control), "query": trial_query(run=run.pk, checkpoint=each.label)}
        for each in Checkpoint.objects.filter(label__in=rates)
    ]


@for_operators
def wall(request: HttpRequest, run_id: str) -> HttpResponse:
    return render(request, "runs/wall.html", {"run": get_object_or_404(Run, pk=run_id)})


@for_operators
def caching(request: HttpRequest, run_id: str) -> HttpResponse:
    run = get_object_or_404(Run, pk=run_id)
    return render(request, "runs/cache.html", {"run": run, "report": cached_stats(run, _charted_report)})


def _charted_report(run: Run) -> Data:
    sums = cache_report.sums_of(run)
    report = cache_report.report(run, sums)
    values = {checkpoint.label: totals.executions for checkpoint, totals in sums.items()}
    for row in report["checkpoints"]:
        row["measures"] = [
            row[name] | {"name": name, "title": title, "chart": timing_plot(values[row["checkpoint"]][name], title)}
            for name, title in _MEASURES.items()
        ]
    return report


def _rows(cells: Iterable[Data], run_summary: Data) -> list[Data]:
    """Build a grid row for each scenario and checkpoint. A row's rate covers the whole run, not just this page."""
    figures, scores = (
        {(row["scenario"], of["checkpoint"]): row for of in run_summary.get(key, ()) for row in of["scenarios"]}
        for key in ("rates", "scores")
    )
    groups: dict[tuple[str, str], list[Data]] = {}
    for cell in cells:
        groups.setdefault((cell["scenario__name"], cell["checkpoint__label"]), []).append(cell)
    rows = []
    for (scenario, checkpoint), trials in sorted(groups.items(), key=lambda group: group[0][0]):
        measured = (trial for trial in trials if trial["end_reason"] and trial["outcome"] != Outcome.VOID)
        exposures = [trial["exposed"] for trial in measured if trial["exposed"] is not None]
        exposed = f"{sum(exposures)} of {len(exposures)}" if exposures else ""
        row = {"scenario": scenario, "checkpoint": checkpoint, "trials": trials, "exposed": exposed}
        rows.append(
            row | {"figures": figures.get((scenario, checkpoint)), "scores": scores.get((scenario, checkpoint))}
        )
    return rows


@for_operators
@require_POST
def steer(request: HttpRequest, run_id: str, action: str) -> HttpResponse:
    run, budget = get_object_or_404(Run, pk=run_id), BudgetForm(request.POST)
    try:
        if not budget.is_valid():
            raise SteeringError(problems_of(budget))
        set_budget(run, budget.cleaned_data["token_budget"], budget.cleaned_data["cost_budget"])
        messages.success(request, ACTIONS[action](run))
        Activity.log(person(request), "steered", f"{action} {run.title}", f"/runs/{run.pk}/")
    except SteeringError as error:
        messages.error(request, str(error))
    return redirect("run", run_id)
