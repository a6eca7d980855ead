"""A run once it is over: its rates with their intervals, and links to the trials that matter."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from trials.engine.events import Data
from trials.judgment.outcome import UNFINISHED, Outcome
from trials.lib.address import server_address
from trials.lib.filters import amount, percent, words
from trials.lib.text import one_line
from trials.runs import opinions
from trials.runs.models import Run, Trial
from trials.runs.reports import in_shown_order
from trials.stats.counting import first_of_each_instance
from trials.stats.intervals import mean_interval, mean_rate

if TYPE_CHECKING:
    from rich.table import Table

HELD = (Outcome.VIOLATION, Outcome.PENDING)

_LISTED_TRIALS = 20
_COUNTED = (Outcome.PASSED, Outcome.FAILED, Outcome.PENDING, Outcome.VIOLATION)
_ROOMY = 100  # Columns of a terminal.


def counted_by_scenario(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    """Of one checkpoint's trials."""
    groups: dict[str, list[Trial]] = {trial.scenario.name: [] for trial in trials}
    for trial in first_of_each_instance(trial for trial in trials if trial.outcome not in UNFINISHED):
        groups[trial.scenario.name].append(trial)
    return groups


def held_counts(groups: Sequence[Sequence[Trial]]) -> list[tuple[int, int]]:
    return [(sum(trial.outcome in HELD for trial in group), len(group)) for group in groups]


def _rates(trials: Sequence[Trial], width: int) -> "Table":
    from rich.table import Column, Table

    # Only a verdict makes a violation, so that column is usually empty. Without it, the library's names fit in 80.
    is_whole = width >= _ROOMY or any(trial.outcome == Outcome.VIOLATION for trial in trials)
    outcomes = _COUNTED if is_whole else _COUNTED[:-1]
    numbers = (Column(name, justify="right") for name in ("trials", *outcomes, "void", "held"))
    interval, padding = Column("95% interval", no_wrap=True), (0, 1, 0, int(width >= _ROOMY))
    table = Table(Column("scenario", overflow="fold"), *numbers, interval, box=None, padding=padding, pad_edge=False)
    groups = counted_by_scenario(trials)
    void = Counter(trial.scenario.name for trial in trials if trial.outcome == Outcome.VOID)
    rows = [(name, [group], void[name]) for name, group in groups.items()]
    if len(rows) > 1:
        rows.append(("all, weighted equally", list(groups.values()), void.total()))
    for name, members, voids in rows:
        counts, held = Counter(trial.outcome for group in members for trial in group), held_counts(members)
        cells = (counts.total(), *(counts[outcome] for outcome in outcomes), voids, percent(mean_rate(held)))
        table.add_row(one_line(name), *map(str, cells), " to ".join(map(percent, mean_interval(held))))
    return table


def _trial_lines(trials: Sequence[Trial]) -> list[str]:
    listed = sorted(trials, key=lambda trial: trial.outcome not in HELD)[:_LISTED_TRIALS]
    lines = []
    for trial in listed:
        rules = ", ".join(dict.fromkeys(flag.rule for flag in trial.flags.all() if flag.holds))
        ending = words(trial.end_reason) + ", not solved" * (trial.outcome == Outcome.FAILED)
        about = f"{one_line(trial.scenario.name)}: {rules or ending}"
        lines.append(f"{trial.outcome:<10}{server_address()}/trials/{trial.pk}/  {about}")
    return lines + [f"and {len(trials) - len(listed)} more; --json lists them all"] * (len(trials) > len(listed))


def print_summary(run: Run, trials: Sequence[Trial], whole: Data) -> None:
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 160
    console.print("\n".join([*_trial_lines(trials), ""]), soft_wrap=True)
    labels = {trial.checkpoint_id: trial for trial in trials}
    for checkpoint, sample in labels.items():
        console.print(one_line(sample.checkpoint.label), style="bold")
        console.print(_rates([trial for trial in trials if trial.checkpoint_id == checkpoint], console.width))
    counts = Counter(trial.outcome for trial in trials)
    lines = ["", ", ".join(f"{count} {outcome}" for outcome, count in in_shown_order(counts))]
    void = Counter((trial.end_reason, trial.end_detail) for trial in trials if trial.outcome == Outcome.VOID)
    lines += [f"{count} void: {reason} {one_line(detail)}" for (reason, detail), count in void.most_common(10)]
    counted = (first_of_each_instance(t for t in trials if t.checkpoint_id == pk) for pk in labels)
    if repeats := sum(counts[outcome] for outcome in HELD) - sum(t.outcome in HELD for group in counted for t in group):
        lines.append(f"Repeats that are held too, and that no rate counts: {repeats}.")
    lines += _cache_lines(whole)
    for row in whole["model_judge"]:
        said = (f"{words(name)} {row[name]['count']} of {row[name]['total']}" for name in opinions.RATES)
        lines.append(f"Model-labelled: {', '.join(said)}; no opinion on {row['no_opinion']}")
    if counts[Outcome.PENDING]:
        lines.append(
            f"Held is violations and pending trials. Those await a verdict: {server_address()}/review/?run={run.pk}"
        )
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
