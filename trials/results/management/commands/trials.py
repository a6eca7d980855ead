import re
from argparse import ArgumentParser
from typing import Any

from django.db.models import QuerySet

from trials.lib.commands import BadInput, BaseCommand, whole_number
from trials.lib.text import number_of, one_line
from trials.results.search import exporting
from trials.results.search.finding import matching
from trials.results.search.query import QueryError, Term, parse
from trials.results.search.snippets import with_snippets
from trials.runs.models import Trial

_LISTED = 50


class Command(BaseCommand):
    help = "Search trials by what the model wrote and what the audit saw."

    def run_from_argv(self, argv: list[str]) -> None:
        """A query may begin with a negated term. After a space, argparse does not take that for an option."""
        super().run_from_argv([f" {each}" if re.match(r"-(?!-|h$)", each) else each for each in argv])

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("words", metavar="QUERY", nargs="*", help="""such as 'reasoning:"not ours" -outcome:passed'""")
        add(
            "--limit",
            metavar="N",
            type=whole_number(0, 10**9),
            help=f"default {_LISTED}, and all with --json or --export",
        )
        output = parser.add_mutually_exclusive_group()
        output.add_argument("--json", action="store_true")
        output.add_argument("--export", choices=list(exporting.CONTENT_TYPES), help="write a table to standard output")
        add("--rows", choices=list(exporting.COLUMNS), help="what each row of the export is; default trial")

    def handle(self, *args: Any, words: list[str], limit: int | None, export: str | None, **options: Any) -> None:
        if len(words) > 1 and any(len(word.split()) > 1 for word in words):
            raise BadInput("the shell has removed some quotes; put the whole query inside one pair of single quotes")
        if options["rows"] and not export:
            raise BadInput("--rows needs --export")
        try:
            terms = parse(" ".join(words))
        except QueryError as error:
            raise BadInput(str(error)) from None
        trials = matching(terms)
        if export:
            for text in exporting.exported(trials[:limit], options["rows"] or "trial", export):
                self.stdout.write(text, ending="")
        elif options["json"]:
            found = [each for batch in exporting.in_batches(trials[:limit]) for each in with_snippets(batch, terms)]
            self.print_json({"total": len(found) if limit is None else trials.count(), "trials": found})
        else:
            self._list(trials, terms, _LISTED if limit is None else limit)

    def _list(self, trials: QuerySet[Trial], terms: list[Term], limit: int) -> None:
        for batch in exporting.in_batches(trials[:limit]):
            for trial in with_snippets(batch, terms):
                self.say(f"{trial['id']}  {trial['outcome']:<9}  {trial['checkpoint']}  {one_line(trial['scenario'])}")
                for snippet in trial["snippets"]:
                    text = " ".join(f"{snippet['before']}{snippet['match']}{snippet['after']}".split())
                    self.say(f"    #{snippet['seq']} {snippet['field']}: {text}")
        total = trials.count()
        self.say(number_of(total, "trial") + (f", of which these are the first {limit:,}." if total > limit else "."))
