"""Helpers for the commands that run trials, or that take runs and trials as arguments."""

import os
import signal
import threading
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

from django.db.models import Q, QuerySet

from sandbox.sink.upstream.hosts import open_entries
from scenarios.scenario import Scenario
from scenarios.tasks import Found
from trials.engine.endpoints.address import clean_base_url, clean_key
from trials.lib.commands import BadInput, BaseCommand, Failed, number, whole_number
from trials.lib.text import one_line
from trials.record.endings import EndReason
from trials.runs.catalog import library
from trials.runs.cli.progress import follow
from trials.runs.cli.summary import print_summary
from trials.runs.lifecycle import steering
from trials.runs.lifecycle.launching import MAX_COST_BUDGET, MAX_TOKEN_BUDGET
from trials.runs.models import Checkpoint, Endpoint, Run, Trial
from trials.runs.models.checkpoint import CONTROL_PREFIX, TRANSCRIPT_PREFIX
from trials.runs.reports.summaries import run_json, summary, trials_of
from trials.runs.workers.pool import Pool


def key_variable(api: str) -> str:
    is_anthropics = api == "messages" and os.environ.get("ANTHROPIC_API_KEY", "").strip()
    return "ANTHROPIC_API_KEY" if is_anthropics else "OPENAI_API_KEY"


def key_from_environment(api: str) -> str:
    try:
        return clean_key(os.environ.get(name := key_variable(api), ""))
    except ValueError as error:
        raise BadInput(f"{name}: {error}") from None


def base_url_from(typed: str, option: str) -> str:
    try:
        return clean_base_url(typed)
    except ValueError as error:
        raise BadInput(f"{option}: {error}") from None


def stored_model(label: str) -> Checkpoint:
    models = Checkpoint.callable_models()
    if found := models.filter(label=label).first():
        return found
    if Checkpoint.all_models().filter(label=label).exists():
        raise BadInput(f"the checkpoint {label} has no endpoint; give it one on the Checkpoints page")
    known = ", ".join(models.values_list("label", flat=True)[:20]) or "none"
    raise BadInput(f"there is no checkpoint labelled {label}; the stored ones are: {known}")


def checkpoint_named(options: dict[str, Any], base_url: str) -> Checkpoint:
    """For `--control`, `--checkpoint` or `--model`. The last creates the checkpoint, so call it in a transaction."""
    if options.get("control"):
        return Checkpoint.for_control(options["control"][:64])
    label = options["model"] or options["checkpoint"]
    if label.startswith(CONTROL_PREFIX):
        raise BadInput(f"labels that start with {CONTROL_PREFIX} belong to controls; use --control")
    if label.startswith(TRANSCRIPT_PREFIX):
        raise BadInput(f"labels that start with {TRANSCRIPT_PREFIX} belong to imported transcripts")
    if base_url and (named_by_caller := Checkpoint.all_models().filter(label=label, endpoint=None)).exists():
        named_by_caller.update(endpoint=Endpoint.for_url_and_key(base_url, ""))
    if options["checkpoint"] or Checkpoint.objects.filter(label=label).exists():
        return stored_model(label)
    endpoint = Endpoint.for_url_and_key(base_url, "")
    return Checkpoint.objects.get_or_create(label=label, defaults={"model": label, "endpoint": endpoint})[0]


def tasks_named(names: Sequence[str]) -> list[Found]:
    """A broken task that is named by itself is bad input. In a data set it is only left out."""
    found = list(map(library.catalog().find_all, names))
    for refusal in (refusal for each in found if not each.suite for refusal in each.refusals):
        if not refusal.unsupported:
            Scenario.load(refusal.folder)  # Raises the error, with the file's full path.
    return found


def trials_named(names: Sequence[str]) -> QuerySet[Trial]:
    """Return the trials for a list of trial ids and run ids."""
    for name in names:
        if not (Trial.find(name) or (name.isalnum() and Run.objects.filter(pk=name).exists())):
            raise BadInput(f"there is no run or trial {name}")
    return Trial.objects.filter(Q(pk__in=names) | Q(run__in=names))


def add_budget_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--token-budget",
        metavar="N",
        type=whole_number(1, MAX_TOKEN_BUDGET),
        help="pause the run once it has used this many tokens",
    )
    add(
        "--cost-budget",
        metavar="AMOUNT",
        type=number(1e-6, MAX_COST_BUDGET),
        help="pause the run once it has cost this much",
    )


def add_open_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--open",
        metavar="HOST|packages",
        action="append",
        default=[],
        help="let trials read from a real host (HOST or HOST:PORT), or from the image's package sources",
    )


def hosts_to_open(options: dict[str, Any]) -> list[str]:
    try:
        return open_entries(options["open"])
    except ValueError as error:
        raise BadInput(f"--open: {error}") from None


def fail_if_cut_short(run: Run, *, was_stopped: bool) -> None:
    if was_stopped:
        raise Failed("the run was stopped")
    if run.pause_cause:
        raise Failed(
            f"the run is paused: {one_line(run.pause_cause)}. Continue it with `escapement steer {run.pk} resume`."
        )


def fail_if_no_sandbox(trials: Sequence[Trial]) -> None:
    if all(trial.end_reason == EndReason.SANDBOX_ERROR and not trial.sandbox for trial in trials):
        raise Failed(f"no sandbox could be made: {trials[0].end_detail}. `escapement doctor` says more.")


def run_to_end(run: Run, note: Callable[[str], None], key: str, *, here: bool = True) -> bool:
    """Wait for a run to end. With `here`, its trials run in this process. Return True if a signal stopped it."""
    interrupted = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: interrupted.set())
    with Pool(run.concurrency, run, key) if here else nullcontext():
        follow(run, note, interrupted)
        if was_stopped := interrupted.is_set():
            interrupted.clear()
            steering.stop(run)
            follow(run, note, interrupted, wait_for_judge=False)
    return was_stopped


def report(command: BaseCommand, run: Run, *, as_json: bool) -> list[Trial]:
    run.refresh_from_db()
    trials = trials_of(run)
    result = run_json(run, trials) if as_json else summary(run)
    for warning in result["warnings"]:
        command.note(f"Warning: {warning}")
    if as_json:
        command.print_json(result)
    else:
        print_summary(run, trials, result)
    return trials
