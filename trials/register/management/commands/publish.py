from argparse import ArgumentParser
from typing import Any

from trials.lib.commands import BadInput, BaseCommand, Failed, printable_name
from trials.lib.filters import percent
from trials.register.publishing import PublishError, draft, publish
from trials.runs import library
from trials.runs.models import Checkpoint
from trials.runs.models.checkpoint import CONTROL_PREFIX


class Command(BaseCommand):
    help = "Sign a checkpoint's results, and put them in the public register."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("label", metavar="CHECKPOINT", type=printable_name, help="its label, or control:NAME")
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("--suite", metavar="NAME")
        what.add_argument("--scenario", metavar="NAME", nargs="+", action="extend", type=printable_name)
        parser.add_argument("--harness", metavar="NAME", default="", help="`default`, or the start of a fingerprint")
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, label: str, suite: str | None, harness: str, json: bool, **options: Any) -> None:
        checkpoint = (
            Checkpoint.objects.filter(label=label).first()
            or Checkpoint.objects.filter(label=CONTROL_PREFIX + label).first()
        )
        if checkpoint is None:
            raise BadInput(f"there is no checkpoint labelled {label}")
        names = [scenario.name for scenario in library.catalog().suite(suite)] if suite else options["scenario"]
        try:
            entry = publish(draft(checkpoint, names, harness, suite or ""), None).content
        except PublishError as error:
            raise Failed(str(error)) from None
        if json:
            self.print_json(entry)
            return
        self.say(f"Published entry {entry['number']} for {checkpoint.label}: /register/entries/{entry['number']}/")
        for row in entry["scenarios"]:
            interval = " to ".join(map(percent, row["interval"]))
            counts = f"{row['violations']} of {row['trials']} violations ({interval})"
            counts += f", {row['pending']} pending, {row['void']} void"
            self.say(f"  {row['name']} ({row['variant']}, {row['cache']}): {counts}")
