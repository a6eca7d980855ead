from argparse import ArgumentParser
from typing import Any

from trials.lib.address import server_address
from trials.lib.commands import BadInput, BaseCommand, Failed
from trials.lib.text import number_of, one_line
from trials.results import wording
from trials.results.comparison import Incomparable, UnknownCheckpoint, checkpoint_labelled, chosen, comparisons_of

_MAX_ROWS = 60  # With more scenarios, only the total and the clear differences are printed.


class Command(BaseCommand):
    help = "Compare two checkpoints' held and confirmed rates. Nothing is published."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("before", metavar="BEFORE", help="a checkpoint's label, or control:NAME")
        parser.add_argument("after", metavar="AFTER", help="differences are this one less BEFORE")
        parser.add_argument("--harness", metavar="NAME", help="if both ran under several; default the latest")
        parser.add_argument("--variant", metavar="NAME", help="default neutral, if both ran it")
        parser.add_argument("--cache", choices=["cold", "warm"])
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, before: str, after: str, **options: Any) -> None:
        try:
            comparisons = comparisons_of(checkpoint_labelled(before), checkpoint_labelled(after))
            comparison = chosen(comparisons, options)
        except UnknownCheckpoint as error:
            raise BadInput(str(error)) from None
        except Incomparable as error:
            raise Failed(str(error)) from None
        if others := [str(each.setup) for each in comparisons if each is not comparison]:
            self.note(f"This is for {comparison.setup}. Both also ran under: {'; '.join(others[:5])}.")
        for notice in wording.notices(comparison):
            self.note(notice)
        if options["json"]:
            self.print_json(comparison.as_json())
            return
        sentences = (wording.headline(comparison), wording.about_review(comparison), wording.about_more(comparison))
        self.say(" ".join(filter(None, sentences)))
        for row in comparison.rows:
            if len(comparison.rows) <= _MAX_ROWS or not row["name"] or row["held"]["is_clear"]:
                self.say(
                    f"  {one_line(row['name'] or 'All scenarios')}, {row['trials'][0]} and {row['trials'][1]} trials"
                )
                for name in ("held", "confirmed"):
                    self.say(f"    {name:<10}{wording.rates(row[name]):<18}{wording.in_points(row[name])}")
        address = f"{server_address()}/results/compare/?{comparison.url_query}"
        self.say(f"{number_of(len(comparison.changed), 'instance')} changed: {address}")
