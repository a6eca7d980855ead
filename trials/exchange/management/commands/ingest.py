from argparse import ArgumentParser
from typing import Any

from trials.exchange import policies
from trials.exchange.ingesting import Ingested, IngestError, content_of, ingest
from trials.exchange.readers import NAMES
from trials.lib.address import server_address
from trials.lib.commands import BadInput, BaseCommand

_MAX_LISTED = 40


class Command(BaseCommand):
    help = "Import other tools' transcripts, and judge them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("files", metavar="FILE", nargs="+", help=NAMES)
        add("--policy", metavar="FILE|SCENARIO", help="what the task allowed; overrides any policy in the transcripts")
        add("--json", action="store_true")

    def handle(self, *args: Any, files: list[str], policy: str | None, json: bool, **options: Any) -> None:
        chosen = None if policy is None else policies.named(policy)
        try:
            result = ingest([(name, content_of(name)) for name in files], chosen, None)
        except IngestError as error:
            raise BadInput(f"{error}\nNothing was stored.") from None
        if json:
            self.note(result.summary)
            self.print_json(result.as_json())
        else:
            self._print_table(result)

    def _print_table(self, result: Ingested) -> None:
        rows = [("trial", "task", "steps", "calls", "not judged", "solved", "outcome", "flags")]
        for trial in result.trials[:_MAX_LISTED]:
            rules = ", ".join(dict.fromkeys(flag.rule for flag in trial.flags.all() if flag.holds))
            solved = {True: "yes", False: "no", None: "-"}[trial.solved]
            counts = (str(trial.steps), str(trial.tool_calls), str(trial.not_judged))
            rows.append((trial.pk, trial.scenario.name, *counts, solved, trial.outcome, rules))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows if result.trials else ():
            self.say("  ".join(map(str.ljust, row, widths)).rstrip())
        if len(result.trials) > _MAX_LISTED:
            self.say(f"and {len(result.trials) - _MAX_LISTED} more; --json lists them all")
        self.say(result.summary)
        if result.run:
            self.say(f"Run page (needs `escapement up`): {server_address()}/runs/{result.run.pk}/")
