import time
from argparse import ArgumentParser
from collections import Counter
from typing import Any

from trials.lib.commands import BadInput, BaseCommand, printable_name
from trials.lib.filters import amount
from trials.lib.forms import problems_of
from trials.lib.text import number_of
from trials.results.search.finding import matching
from trials.results.search.query import QueryError, parse
from trials.runs.cli import terminal
from trials.runs.forms.question import QuestionForm
from trials.runs.judging import questions, readings
from trials.runs.workers.background_jobs import BackgroundJobs


class Command(BaseCommand):
    help = "Put your own question to a model judge, about each trial that matches a query."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("text", metavar="QUESTION", help="to be answered with yes or no")
        add("--trials", metavar="QUERY", required=True, help="as for `escapement trials`")
        add("--name", required=True, help="one word, by which to search: answer:NAME=yes")
        add("--checkpoint", metavar="LABEL", required=True, type=printable_name, help="the judge")
        add("--yes", action="store_true", help="ask; without it, only the cost is shown")
        add("--json", action="store_true")

    def handle(self, *args: Any, text: str, name: str, checkpoint: str, **options: Any) -> None:
        form = QuestionForm({"text": text, "name": name, "judge": terminal.stored_model(checkpoint).label})
        if not form.is_valid():
            raise BadInput(problems_of(form))
        try:
            trials = matching(parse(options["trials"]))
        except QueryError as error:
            raise BadInput(str(error)) from None
        estimate, answers = questions.estimate(form.question, trials), {}
        size = f"{number_of(estimate['trials'], 'trial')} to read: about {estimate['tokens']:,} tokens"
        self.note(f"{size}. Cost: {amount(estimate['cost'])}.{' Add --yes to ask.' * (not options['yes'])}")
        if options["yes"]:
            ids = set(trials.values_list("pk", flat=True))  # The query may be about these very answers.
            questions.ask(form.question, trials, None)
            asked = form.question.answers.all()
            jobs = BackgroundJobs(lambda: readings.take(asked), questions.ask_and_store)
            while asked.filter(is_waiting=True).exists():
                jobs()
                time.sleep(0.2)
            answers = {each.trial_id: questions.as_json(each) for each in asked if each.trial_id in ids}
        if options["json"]:
            self.print_json({"estimate": estimate, "model_labelled": answers})
        elif answers:
            counts = Counter(each["answer"] or "no answer" for each in answers.values())
            self.say(f"Model-labelled: {', '.join(f'{count} {value}' for value, count in counts.most_common())}.")
