"""A run in the terminal: flags as they fire, then a table."""

import os
import signal
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext

from django.db import Error, connection

from trials.engine.models.endpoint import clean_key
from trials.judgment.outcome import UNFINISHED, Outcome
from trials.lib.address import server_address
from trials.lib.commands import BadInput, BaseCommand
from trials.lib.text import one_line
from trials.runs import steering
from trials.runs.models import Event, Flag, Run, Trial
from trials.runs.pool import Pool
from trials.runs.reports import in_shown_order, run_json, trials_of

_LISTED_TRIALS = 40


def key_from_environment() -> str:
    try:
        return clean_key(os.environ.get("OPENAI_API_KEY", ""))
    except ValueError as error:
        raise BadInput(f"OPENAI_API_KEY: {error}") from None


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
            _follow(run, note, interrupted)
    return was_stopped


def report(command: BaseCommand, run: Run, *, as_json: bool) -> list[Trial]:
    trials = trials_of(run)
    if as_json:
        command.print_json(run_json(run, trials))
    else:
        _print_table(run, trials)
    return trials


def _follow(run: Run, note: Callable[[str], None], interrupted: threading.Event) -> None:
    """Report until every trial has ended, or until told to stop."""
    told: set[int | str] = set()
    pause, left = 0.05, -1
    while left and not interrupted.wait(pause):
        pause = min(pause * 1.1, 0.5)
        try:
            before, left = left, run.trials.filter(outcome__in=UNFINISHED).count()
            holding = Flag.objects.filter(trial__run=run).exclude(severity="note")
            fresh = sorted(set(holding.values_list("pk", flat=True)) - told)[:500]
            for flag in holding.filter(pk__in=fresh):
                told.add(flag.pk)
                note(f"{flag.severity:>9}  {flag.trial_id}  {one_line(flag.summary)}")
            # A trial that is waiting for an image or an endpoint has said so in its latest events.
            running = run.trials.filter(outcome=Outcome.RUNNING).values_list("pk", "last_seq")
            for trial_id, last_seq in running:
                latest = Event.objects.filter(trial=trial_id, seq__gt=last_seq - 10, kind__in=("preparing", "retry"))
                for data in (row.parsed().data for row in latest):
                    text = data.get("text") or f"Trying again in {data['wait']:g} s: {one_line(data['cause'])}"
                    if text not in told:
                        told.add(text)
                        note(text)
            if left != before:
                total = run.trials.count()
                note(f"Run {run.pk}: {total - left} of {total} trials have ended.")
        except Error:  # The workers wait for the database too.
            connection.close()


def _print_table(run: Run, trials: Sequence[Trial]) -> None:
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
    if counts[Outcome.PENDING]:
        lines.append("A pending trial was flagged, and awaits a verdict in the dashboard.")
    lines.append(f"With `escapement up`: {server_address()}/runs/{run.pk}/")
    console.print("\n".join(lines), soft_wrap=True)
