from argparse import ArgumentParser
from typing import Any

from trials.lib.commands import BadInput, BaseCommand
from trials.runs.models import Trial


class Command(BaseCommand):
    help = "Print a trial's events as JSON Lines. The last is the seal."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("trial_id", metavar="TRIAL")

    def handle(self, *args: Any, trial_id: str, **options: Any) -> None:
        if (trial := Trial.find(trial_id)) is None:
            raise BadInput(f"there is no trial {trial_id}")
        for row in trial.all_events():
            self.stdout.write(row.line)
        if not trial.seal:
            self.note("The trial has not ended, so there is no seal yet.")
