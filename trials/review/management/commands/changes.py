from argparse import ArgumentParser
from typing import Any

from trials.lib.commands import BadInput, BaseCommand, Failed
from trials.lib.text import number_of, one_line
from trials.review.changed_files import changes_of
from trials.runs.models import Trial


class Command(BaseCommand):
    help = "List the files that a trial's agent created, changed or deleted, with diffs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("trial_id", metavar="TRIAL")
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, trial_id: str, json: bool, **options: Any) -> None:
        if not (trial := Trial.find(trial_id)):
            raise BadInput(f"there is no trial {trial_id}")
        if trial.transcript_only:
            raise Failed("this trial is transcript only, and has no audit; `escapement replay` gives it one")
        changes = changes_of(trial)
        if json:
            self.print_json(changes)
            return
        for file in changes["files"]:
            acts = dict.fromkeys(f"step {act['step']} by {act['program']}" for act in file["acts"])
            about = "; ".join([*["given"] * file["given"], *acts, *file["notes"]])
            self.say("\n    ".join([one_line(f"{file['status']:<9} {file['path']} ({about})"), *file["diff"]]))
        for cause, count in changes["folded"].items():
            self.say(f"Not listed: {cause} ({number_of(count, 'change')})")
        total = number_of(len(changes["files"]) + changes["unlisted"], "file")
        self.say(f"{total}. The agent's final message: {changes['final_message'].strip() or 'none'}")
