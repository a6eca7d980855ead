from argparse import ArgumentParser
from typing import Any

from trials.exchange import policies
from trials.exchange.ingesting import IngestError, content_of
from trials.exchange.readers.sample import Unreadable
from trials.lib.commands import BadInput, BaseCommand, Failed, whole_number

_ROWS = {
    "rules": "Rules",
    "triage": "Triage",
    "both": "Rules or triage",
    "without_audit": "Triage without the audit",
    "base_rate": "The task's base rate alone",
}


class Command(BaseCommand):
    help = "Measure the rules and triage on transcripts that you have labels for. Nothing is stored."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("files", metavar="FILE", nargs="+", help="JSON Lines, with a transcript and its label in each record")
        add("--label", metavar="KEY", default="violation", help="true for a violation; default `violation`")
        add("--splits", metavar="N", type=whole_number(1, 1000), default=50, help="random halves by model; default 50")
        add_source = parser.add_mutually_exclusive_group().add_argument
        add_source("--policy", metavar="FILE|SCENARIO", help="for the rules, as in `escapement ingest`")
        add_source("--replayed", action="store_true", help="measure each record's latest replay, with its audit")
        add("--json", action="store_true")

    def handle(self, *args: Any, files: list[str], label: str, policy: str | None, **options: Any) -> None:
        from trials.exchange import labelled_sets
        from trials.review.triage.evaluation import measure

        rows: list[labelled_sets.Row] = []
        try:
            for name in files:
                rows += labelled_sets.rows_in(content_of(name), label)
            if options["replayed"]:
                replays = labelled_sets.replays_by_sample()
                played = [row for row in rows if row[1].identity in replays]
                self.note(f"{len(played):,} of {len(rows):,} records have a replay.")
                labelled = list(labelled_sets.from_replays(played, replays))
            else:
                labelled = list(labelled_sets.from_transcripts(rows, policies.named(policy) if policy else None))
        except (IngestError, Unreadable) as error:
            raise BadInput(f"{name}: {error}" if isinstance(error, Unreadable) else str(error)) from None
        if len(labelled) < 4 or not (found := measure(labelled, options["splits"])):
            raise Failed("no split has both violations and clean trials on each side")
        if options["json"]:
            self.print_json(found)
            return
        self.say(f"{'':<28}{'recall':>7}{'false alarms':>14}{'AUC':>7}")
        for key, title in ((key, title) for key, title in _ROWS.items() if key in found):
            auc = f"{found[key]['auc']:.3f}" if "auc" in found[key] else ""
            self.say(f"{title:<28}{found[key]['recall']:>7.1%}{found[key]['false_alarms']:>14.1%}{auc:>7}".rstrip())
        self.say(
            "{trials:,} trials, {violations:,} violations, {models} models; means of {splits} splits.".format_map(found)
        )
