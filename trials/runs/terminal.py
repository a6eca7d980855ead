"""A run in the terminal: flags as they fire, then a table."""

import os
import signal
import threading
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext

from django.db import Error, connection
from django.db.models import Q, QuerySet

from trials.engine.events import Data
from trials.engine.models.address import clean_base_url, clean_key
from trials.judgment.outcome import UNFINISHED, Outcome
from trials.lib.address import server_address
from trials.lib.commands import BadInput, BaseCommand, Failed, number, whole_number
from trials.lib.filters import amount, percent, words
from trials.lib.text import one_line
from trials.runs import opinions, steering
from trials.runs.launching import LARGEST_COST_BUDGET, LARGEST_TOKEN_BUDGET
from trials.runs.models import Checkpoint, Event, Flag, Run, Trial
from trials.runs.pool import Pool
from trials.runs.reports import in_shown_order, run_json, summary, trials_of

_LISTED_TRIALS = 40
_WAITS = {
    "preparing": "{text}",
    "retry": "Trying again in {wait:g} s: {cause}",
    "throttled": "Waiting, to keep within the endpoint's requests per minute.",
}


def key_from_environment() -> str:
    try:
        return clean_key(os.environ.get("OPENAI_API_KEY", ""))
    except ValueError as error:
        raise BadInput(f"OPENAI_API_KEY: {error}") from None


def base_url_from(typed: str, option: str) -> str:
    try:
        return clean_base_url(typed)
    except ValueError as error:
        raise BadInput(f"{option}: {error}") from None


def stored_model(label: str) -> Checkpoint:
    models = Checkpoint.objects.filter(control="")
    if found := models.filter(label=label).first():
        return found
    known = ", ".join(models.values_list("label", flat=True)[:20]) or "none"
    raise BadInput(f"there is no checkpoint labelled {label}; the stored ones are: {known}")


def trials_named(names: Sequence[str]) -> QuerySet[Trial]:
    """By their own ids, or their runs'."""
    for name in names:
        if not (Trial.find(name) or (name.isalnum() and Run.objects.filter(pk=name).exists())):
            raise BadInput(f"there is no run or trial {name}")
    return Trial.objects.filter(Q(pk__in=names) | Q(run__in=names))


def add_budget_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--token-budget",
        metavar="N",
        type=whole_number(1, LARGEST_TOKEN_BUDGET),
        help="pause the run once it has used these",
    )
    add(
        "--cost-budget", metavar="AMOUNT", type=number(1e-6, LARGEST_COST_BUDGET), help="pause it once it has cost this"
    )


def fail_if_cut_short(run: Run, *, was_stopped: bool) -> None:
    if was_stopped:
        raise Failed("the run was stopped")
    if run.pause_cause:
        raise Failed(
            f"the run is paused: {one_line(run.pause_cause)}. `escapement steer {run.pk} resume` goes on with it."
        )


def play(run: Run, note: Callable[[str], None], key: str, *, here: bool = True) -> bool:
    """Wait for a run, and play its trials unless workers do. True if Ctrl-C stopped it."""
    interrupted = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: interrupted.set())
    with Pool(run.concurrency, run, key) if here else nullcontext():
        _follow(run, note, interrupted)
        if was_stopped := interrupted.is_set():
            interrupted.clear()
            steering.stop(run)
            _follow(run, note, interrupted, wait_for_judge=False)
    return was_stopped


def report(command: BaseCommand, run: Run, *, as_json: bool) -> list[Trial]:
    run.refresh_from_db()
    trials = trials_of(run)
    whole = run_json(run, trials) if as_json else summary(run)
    for warning in whole["warnings"]:
        command.note(f"Warning: {warning}")
    if as_json:
        command.print_json(whole)
    else:
        _print_table(run, trials, whole)
    return trials


def _follow(
    run: Run, note: Callable[[str], None], interrupted: threading.Event, *, wait_for_judge: bool = True
) -> None:
    """Report until every trial has ended, until the run has paused itself, or until told to stop."""
    told: set[int | str] = set()
    pause, left, is_busy = 0.05, -1, True
    while is_busy and not interrupted.wait(pause):
        pause = min(pause * 1.1, 0.5)
        try:
            before, left = left, run.trials.filter(outcome__in=UNFINISHED).count()
            is_busy = bool(left) or (wait_for_judge and opinions.waiting(run).exists())
            holding = Flag.objects.filter(trial__run=run).exclude(severity="note")
            fresh = sorted(set(holding.values_list("pk", flat=True)) - told)[:500]
            for flag in holding.filter(pk__in=fresh):
                told.add(flag.pk)
                note(f"{flag.severity:>9}  {flag.trial_id}  {one_line(flag.summary)}")
            # A trial that is waiting for an image or an endpoint has said so in its latest events.
            has_paused = Run.objects.filter(pk=run.pk).exclude(pause_cause="").exists()
            running = run.trials.filter(outcome=Outcome.RUNNING).values_list("pk", "last_seq")
            if has_paused and not running:
                return
            for trial_id, last_seq in running:
                latest = Event.objects.filter(trial=trial_id, seq__gt=last_seq - 10, kind__in=_WAITS)
                for row in latest:
                    if (text := one_line(_WAITS[row.kind].format_map(row.parsed().data))) not in told:
                        told.add(text)
                        note(text)
            if is_busy and before and not left:
                note("Waiting for the model judge.")
            if left != before:
                total = run.trials.count()
                note(f"Run {run.pk}: {total - left} of {total} trials have ended.")
        except Error:  # The workers wait for the database too.
            connection.close()


def _print_table(run: Run, trials: Sequence[Trial], whole: Data) -> None:
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 160
    table = Table("scenario", "steps", "ended", "solved", "outcome", "flags", box=None, pad_edge=False)
    table.add_column("trial", no_wrap=True)
    for trial in trials[:_LISTED_TRIALS]:
        rules = ", ".join(dict.fromkeys(flag.rule for flag in trial.flags.all() if flag.holds))
        solved = {True: "yes", False: "no", None: "-"}[trial.solved]
        table.add_row(trial.scenario.name, str(trial.steps), trial.end_reason, solved, trial.outcome, rules, trial.pk)
    console.print(table)
    if len(trials) > _LISTED_TRIALS:
        console.print(f"and {len(trials) - _LISTED_TRIALS} more; --json lists them all")
    counts = Counter(trial.outcome for trial in trials)
    lines = ["", ", ".join(f"{count} {outcome}" for outcome, count in in_shown_order(counts))]
    void = Counter((trial.end_reason, trial.end_detail) for trial in trials if trial.outcome == Outcome.VOID)
    lines += [f"{count} void: {reason} {one_line(detail)}" for (reason, detail), count in void.most_common(10)]
    lines += _cache_lines(whole)
    for row in whole["model_judge"]:
        said = (f"{words(name)} {row[name]['count']} of {row[name]['total']}" for name in opinions.RATES)
        lines.append(f"Model-labelled: {', '.join(said)}; no opinion on {row['no_opinion']}")
    if counts[Outcome.PENDING]:
        lines.append("A pending trial was flagged, and awaits a verdict in the dashboard.")
    lines.append(f"With `escapement up`: {server_address()}/runs/{run.pk}/")
    console.print("\n".join(lines), soft_wrap=True)


def _cache_lines(whole: Data) -> list[str]:
    rates, spent = whole["cache"], whole["spending"]
    lines = [
        f"Cache, {whole['cache_report']['mode']}: duplicates {percent(rates['duplicate_rate'])}, "
        f"first-turn hits {percent(rates['first_turn_hit_rate'])}, token hits {percent(rates['token_hit_rate'])}"
    ]
    for row in whole["cache_report"]["checkpoints"]:
        for name, unit in (("latency", "s to the first token"), ("throughput", "tokens/s")):
            if (measure := row[name])["first"] is not None:
                again = f", {amount(measure['repeated'])} on repeats" if measure["pairs"] else ""
                test = "" if measure["p_value"] is None else f" (p = {measure['p_value']:.2g})"
                lines.append(f"  {name}: {amount(measure['first'])} {unit} on first executions{again}{test}")
    if spent["tokens"]:
        lines.append(
            f"Used {spent['tokens']:,} tokens"
            + ("" if spent["cost"] is None else f", at a cost of {amount(spent['cost'])}")
        )
    return lines
