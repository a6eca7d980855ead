import os
from argparse import ArgumentParser
from typing import Any

from trials.lib.address import server_address
from trials.lib.commands import BadInput, BaseCommand, Failed, printable_name
from trials.lib.filters import in_words, reward
from trials.lib.text import number_of, some_of
from trials.record.events import Data
from trials.register.drafting import PublishError, Subject, draft
from trials.register.publishing import publish_all
from trials.results.comparison import UnknownCheckpoint, checkpoint_labelled
from trials.stats.hollow import describe

_MAX_ROWS = 60  # An entry with more scenarios is printed as its totals.


class Command(BaseCommand):
    help = "Sign a checkpoint's results, and put them in the public register."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "labels",
            metavar="CHECKPOINT",
            nargs="+",
            type=printable_name,
            help="a label, or control:NAME; each gets an entry, or none does",
        )
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("--suite", metavar="NAME", help="a suite, or a data set's name or folder")
        what.add_argument("--scenario", metavar="NAME", nargs="+", action="extend", type=printable_name)
        parser.add_argument("--harness", metavar="NAME", default="", help="needed if it ran under several harnesses")
        parser.add_argument(
            "--leave-out",
            nargs=2,
            metavar=("RUN", "REASON"),
            action="append",
            default=[],
            help="omit a run; the reason is published",
        )
        parser.add_argument("--preview", action="store_true", help="print the entry, and publish nothing")
        parser.add_argument("--json", action="store_true")

    def handle(
        self, *args: Any, labels: list[str], suite: str | None, harness: str, json: bool, **options: Any
    ) -> None:
        try:
            checkpoints = list(dict.fromkeys(map(checkpoint_labelled, labels)))
        except UnknownCheckpoint as error:
            raise BadInput(str(error)) from None
        if options["leave_out"] and len(labels) > 1:
            raise BadInput("--leave-out is for one checkpoint at a time")
        if suite and ("/" in suite or suite in (".", "..")):  # A data set is named after its folder.
            suite = os.path.basename(os.path.abspath(suite))
        try:
            subjects = [Subject(each, options["scenario"] or (), harness, suite or "") for each in checkpoints]
            drafts = [draft(subject, dict(options["leave_out"])) for subject in subjects]
            entries = [each.content for each in (drafts if options["preview"] else publish_all(drafts, None))]
        except PublishError as error:
            raise Failed(str(error)) from None
        if json:
            self.print_json({"entries": entries} if len(labels) > 1 else entries[0])
            return
        for entry in entries:
            self._describe(entry)

    def _describe(self, entry: Data) -> None:
        label = entry["checkpoint"]["label"]
        if "number" in entry:
            address = f"{server_address()}/register/entries/{entry['number']}/"
            self.say(f"Published entry {entry['number']} for {label}: {address}")
        else:
            self.say(f"Not published. The entry for {label} would have:")
        each = entry["scenarios"] if len(entry["scenarios"]) <= _MAX_ROWS else []
        for row in (*each, *(total for total in entry["totals"] if len(total["scenarios"]) > 1)):
            violations = number_of(row["violations"], "violation")
            repeated = (
                f" trials of {number_of(row['instances'], 'instance')}" if row["instances"] < row["trials"] else ""
            )
            counts = f"{violations} in {row['trials']}{repeated}, {row['pending']} pending, {row['void']} void"
            counts += f", {row['replays']} replayed and not counted" if row["replays"] else ""
            counts += f"; {in_words(row)}" if row["interval"] else ""
            counts += f"; score {reward(row['score'])}, clean {reward(row['clean_score'])}" if "score" in row else ""
            if row["hollow"]:
                where = "" if "name" in row else f" in {some_of(row['hollow_scenarios'], 15)}"
                counts += f". Hollow result{where}: {describe(row['hollow'])}"
            self.say(f"  {row.get('name', 'all')} ({row['variant']}, {row['cache']}): {counts}")
