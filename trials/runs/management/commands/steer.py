import re
from argparse import ArgumentParser
from typing import Any

from trials.accounts.models import Activity
from trials.lib.commands import BadInput, BaseCommand, Failed
from trials.runs.cli import terminal
from trials.runs.lifecycle import steering
from trials.runs.models import Run

_RESTARTING_ACTIONS = {"retry": steering.retry, "resume": steering.resume}


class Command(BaseCommand):
    help = "Pause, resume or stop a run, or retry its void trials."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("run_id", metavar="RUN")
        parser.add_argument("action", choices=list(steering.ACTIONS))
        terminal.add_budget_options(parser)
        parser.add_argument("--json", action="store_true", help="print the run's state after the action")

    def handle(self, *args: Any, run_id: str, action: str, json: bool, **options: Any) -> None:
        run = Run.objects.filter(pk=run_id).first() if re.fullmatch(r"[0-9a-f]+", run_id) else None
        if run is None:
            raise BadInput(f"there is no run {run_id}")
        # A run that `escapement run` started also continues in this process, with this shell's API key.
        runs_here = action in _RESTARTING_ACTIONS and run.attended_until is not None and not steering.is_attended(run)
        key = terminal.key_from_environment(run.harness.api) if runs_here and run.base_url else ""
        try:
            steering.set_budget(run, options["token_budget"], options["cost_budget"])
            self.note(_RESTARTING_ACTIONS[action](run, attend=True) if runs_here else steering.ACTIONS[action](run))
        except steering.SteeringError as error:
            raise Failed(str(error)) from None
        Activity.log(None, "steered", f"{action} {run.title}", f"/runs/{run.pk}/")
        was_stopped = runs_here and terminal.run_to_end(run, self.note, key)
        if runs_here or json:
            terminal.report(self, run, as_json=json)
        if runs_here:
            terminal.fail_if_cut_short(run, was_stopped=was_stopped)
