"""A run in the terminal: flags as they fire, then a table."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence

from django.conf import settings
from django.db import Error, connection

from trials.judgment.outcome import Outcome
from trials.lib.text import one_line
from trials.runs.models import Flag, Run, Trial
from trials.runs.reports import UNFINISHED, in_shown_order

_LISTED_TRIALS = 40


def follow(run: Run, note: Callable[[str], None], interrupted: threading.Event) -> None:
    """Report until every trial has ended, or until told to stop."""
    told: set[int] = set()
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
            if left != before:
                total = run.trials.count()
                note(f"Run {run.pk}: {total - left} of {total} trials have ended.")
        except Error:  # The workers wait for the database too.
            connection.close()


def print_results(run: Run, trials: Sequence[Trial]) -> None:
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
    lines.append(f"With `escapement up`: {settings.PUBLIC_URL or 'http://127.0.0.1:8000'}/runs/{run.pk}/")
    console.print("\n".join(lines), soft_wrap=True)
