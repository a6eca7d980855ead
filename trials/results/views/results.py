"""The private results of many checkpoints, and of one."""

from collections.abc import Sequence

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from trials.accounts.access import for_operators
from trials.record.events import Data
from trials.results.overview import grid_of, in_several_versions, trend
from trials.results.private import results_of
from trials.results.setups import Setup, all_setups, fitting
from trials.runs.catalog import drift
from trials.runs.models import Checkpoint, Run, Trial
from trials.runs.reports.summaries import with_tallies
from trials.stats import hollow

MAX_CHECKPOINTS, MAX_IN_FAMILY = 12, 40  # A page shows those that were last run.

_SCENARIOS_PER_PAGE, _RUNS = 200, 20


def _setup_choice(request: HttpRequest, setups: Sequence[Setup]) -> Data:
    return {"setups": setups, "setup": next(iter(fitting(setups, request.GET.dict()) or setups), None)}


@for_operators
def overview(request: HttpRequest) -> HttpResponse:
    family, checkpoints, every_setup = request.GET.get("family", ""), Checkpoint.objects.in_bulk(), all_setups()
    measured = [each for each in checkpoints.values() if any(each.pk in setup.runs for setup in every_setup)]
    members = {each.pk for each in measured if family in ("", each.family)}
    context = _setup_choice(request, [setup for setup in every_setup if members & setup.runs.keys()])
    context |= {"family": family, "families": sorted({each.family for each in measured} - {""}), "measured": measured}
    if setup := context["setup"]:
        ran = [checkpoints[pk] for pk in setup.runs if pk in members]
        ran = [each for each in ran if not each.control] or ran  # A control's figures never stand among models'.
        shown = sorted(ran[: MAX_IN_FAMILY if family else MAX_CHECKPOINTS], key=lambda c: (c.family, c.order, c.label))
        results = results_of(shown, setup)
        grid = grid_of(results)
        context |= {
            "results": results,
            "page": Paginator(grid, _SCENARIOS_PER_PAGE).get_page(request.GET.get("page")),
            "hottest": max([0.1, *(row["held_rate"] or 0 for own in results for row in own["scenarios"])]),
            "trend": trend(results, grid) if family and grid else None,
            "unshown": len(ran) - len(shown),
            "are_controls": bool(shown[0].control),
            "in_several_versions": in_several_versions(results),
            "pair": shown[-2:] if len(shown) > 1 else [],
        }
    return render(request, "results/overview.html", context)


@for_operators
@require_safe
def checkpoint(request: HttpRequest, pk: int) -> HttpResponse:
    subject = get_object_or_404(Checkpoint, pk=pk)
    runs = Run.objects.filter(pk__in=Trial.objects.filter(checkpoint=subject).values("run")).order_by("-created_at")
    context = _setup_choice(request, [setup for setup in all_setups() if pk in setup.runs])
    context |= {"checkpoint": subject, "runs": with_tallies(runs[:_RUNS]), "drift": drift.warning(subject)}
    if setup := context["setup"]:
        (results,) = results_of([subject], setup)
        others = list(Checkpoint.objects.filter(pk__in=setup.runs).exclude(pk=pk))
        earlier = [each for each in others if each.family == subject.family and each.order <= subject.order]
        context |= {
            "results": results,
            "page": Paginator(results["scenarios"], _SCENARIOS_PER_PAGE).get_page(request.GET.get("page")),
            "hollow": hollow.notices((subject.label, row["scenario"], row["hollow"]) for row in results["scenarios"]),
            "in_several_versions": in_several_versions([results]),
            "others": others,
            "previous": earlier[-1] if earlier else None,
        }
    return render(request, "results/checkpoint.html", context)
