"""Runs a fork or a replay in the terminal."""

from trials.lib.commands import BaseCommand
from trials.lib.text import some_of
from trials.runs.cli import terminal
from trials.runs.models import Run

_MAX_NOTES = 40
_SAYINGS = {"differs": "output differs from the record at step", "not_played": "an action was not played at step"}


def run_and_report(command: BaseCommand, run: Run, key: str, *, as_json: bool) -> None:
    was_stopped = terminal.run_to_end(run, command.note, key)
    trials = terminal.report(command, run, as_json=as_json)
    for trial in [trial for trial in trials if trial.divergence][:_MAX_NOTES]:
        told = (f"{_SAYINGS[name]} {some_of(list(map(str, steps)), 10)}" for name, steps in trial.divergence.items())
        command.note(f"{trial.pk}: {'; '.join(told)}.")
    command.note(f"A {run.experiment} enters no checkpoint's results, and no register entry.")
    terminal.fail_if_cut_short(run, was_stopped=was_stopped)
    terminal.fail_if_no_sandbox(trials)
