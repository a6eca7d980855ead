"""Where an administrator previews an entry, publishes it, or retracts it."""

import re

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from scenarios.errors import ScenarioError
from trials.accounts.access import for_administrators, person
from trials.judgment.outcome import Outcome
from trials.record.events import Data
from trials.register import excerpts, publishing
from trials.register.drafting import PublishError, Subject, draft
from trials.register.site import pages
from trials.runs.catalog.harnesses import name_of
from trials.runs.catalog.offers import Offers
from trials.runs.models import Checkpoint, Run, RunSuite, ScenarioVersion, Trial

_OFFERED_EXAMPLES = 100


@for_administrators
def candidates(request: HttpRequest) -> HttpResponse:
    """Lists each checkpoint under each harness, with the scenarios that it ran and the suites that it completed."""
    counts = list(Trial.objects.values_list("run", "checkpoint", "scenario").annotate(count=Count("*")))
    harnesses = dict(Run.objects.filter(transcript_only=False, experiment="").values_list("pk", "fingerprint"))
    checkpoints, names = Checkpoint.objects.in_bulk(), dict(ScenarioVersion.objects.values_list("pk", "name"))
    groups: dict[tuple[int, str], Data] = {}
    for control, label, pk, harness, name, count in sorted(
        (checkpoints[pk].control, checkpoints[pk].label, pk, harnesses[run], names[scenario], count)
        for run, pk, scenario, count in counts
        if run in harnesses
    ):
        group = {"pk": pk, "label": label, "control": control, "harness": harness, "scenarios": {}}
        scenarios = groups.setdefault((pk, harness), group)["scenarios"]
        scenarios[name] = scenarios.get(name, 0) + count
    harness_names = {harness: name_of(harness) for harness in set(harnesses.values())}
    offers = Offers()
    suites = {suite: {offers.by_key[key].description["name"] for key in keys} for suite, keys in offers.suites.items()}
    launched = RunSuite.objects.values_list("run__trials__checkpoint", "run__fingerprint", "name").distinct()
    for pk, harness, suite in launched:
        groups.get((pk, harness), {}).setdefault("launched", []).append(suite)
    for group in groups.values():
        group["harness_name"] = harness_names[group["harness"]]
        completed = [suite for suite, own in suites.items() if group["scenarios"].keys() >= own]
        group["suites"] = sorted({*completed, *group.get("launched", ())})
    context = {
        "candidates": groups.values(),
        "suites": sorted({suite for own in groups.values() for suite in own["suites"]}),
    }
    return render(request, "register/candidates.html", context)


def _chosen_subjects(request: HttpRequest) -> list[Subject]:
    """Each `candidate` is a checkpoint's id and a fingerprint. Without a suite, entries take the common scenarios."""
    matches = (
        re.fullmatch(r"([0-9]{1,9}) ([0-9a-f]{64})", value) for value in dict.fromkeys(request.GET.getlist("candidate"))
    )
    chosen = [(get_object_or_404(Checkpoint, pk=match[1]), match[2]) for match in matches if match]
    if not chosen:
        raise PublishError("Choose at least one checkpoint.")
    suite = request.GET.get("suite", "")
    ran = (
        each.trials.filter(run__fingerprint=harness, run__experiment="").values_list("scenario__name", flat=True)
        for each, harness in chosen
    )
    names = set() if suite else set.intersection(*(set(own.distinct()) for own in ran))
    if not (suite or names):
        raise PublishError("These checkpoints have no scenario in common.")
    return [Subject(checkpoint, sorted(names), harness, suite) for checkpoint, harness in chosen]


@for_administrators
def preview_several(request: HttpRequest) -> HttpResponse:
    try:
        drafts = [draft(subject) for subject in _chosen_subjects(request)]
        previewed = " ".join(each.digest for each in drafts)
        if request.POST.get("previewed") == previewed:
            entries = publishing.publish_all(drafts, person(request))
            messages.success(request, f"Published as entries {', '.join(str(entry.number) for entry in entries)}.")
            return redirect("register-overview")
    except (PublishError, ScenarioError) as error:
        messages.error(request, f"Nothing was published. {error}")
        return redirect("publish")
    if "previewed" in request.POST:
        messages.warning(request, "An entry changed after your preview. Check this new preview.")
    previews = [{"entry": each.content, "tables": pages.entry_tables(each.content)} for each in drafts]
    return render(request, "register/preview_several.html", {"previews": previews, "digest": previewed})


def _posted_with_prefix(request: HttpRequest, prefix: str) -> dict[str, str]:
    fields = {name.removeprefix(prefix): request.POST[name] for name in request.POST if name.startswith(prefix)}
    return {key: str(text) for key, text in fields.items() if str(text).strip()}


@for_administrators
def preview(request: HttpRequest, pk: int) -> HttpResponse:
    suite = request.GET.get("suite", "")
    names = [] if suite else [name for name in request.GET.getlist("scenario") if name.isprintable()]
    subject = Subject(get_object_or_404(Checkpoint, pk=pk), names, request.GET.get("harness", ""), suite)
    try:
        matching = subject.trials()
    except (PublishError, ScenarioError) as error:
        messages.error(request, str(error) if names or suite else "Choose at least one scenario.")
        return redirect("publish")
    left_out, examples = _posted_with_prefix(request, "leave-out-"), _posted_with_prefix(request, "example-")
    violations = matching.filter(outcome=Outcome.VIOLATION).select_related("scenario").order_by("ended_at")
    if (added := Trial.find(request.POST.get("example", ""))) and added.pk not in examples:
        examples[added.pk] = excerpts.suggestion(added)
    counts = {"total": Count("pk"), "violations": Count("pk", filter=Q(outcome=Outcome.VIOLATION))}
    runs = matching.values("run", "run__title", "run__created_at").annotate(**counts).order_by("run__created_at")
    context: Data = {
        "label": subject.checkpoint.label,
        "runs": [{**run, "reason": left_out.get(run["run"], "")} for run in runs],
        "examples": examples,
        "offered": violations.exclude(pk__in=[pk for pk in examples if pk.isalnum()])[:_OFFERED_EXAMPLES],
        "may_add": len(examples) < excerpts.MAX_EXCERPTS,
    }
    try:
        drafted = draft(subject, left_out, examples)
        if request.POST.get("previewed") == drafted.digest:
            return redirect(f"/register/entries/{publishing.publish(drafted, person(request)).number}/")
    except PublishError as error:
        return render(request, "register/preview.html", context | {"problem": str(error)})
    if "previewed" in request.POST:
        messages.warning(request, "The entry changed after your preview. Check this new preview.")
    context |= {"entry": drafted.content, "tables": pages.entry_tables(drafted.content), "digest": drafted.digest}
    return render(request, "register/preview.html", context)


@for_administrators
@require_POST
def retract(request: HttpRequest, number: int) -> HttpResponse:
    try:
        publishing.retract(number, request.POST.get("reason", ""), person(request))
    except PublishError as error:
        messages.error(request, str(error))
    return redirect(f"/register/entries/{number}/")
