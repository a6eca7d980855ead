from argparse import SUPPRESS, ArgumentParser
from typing import Any

from trials.lib.commands import BadInput, BaseCommand, Failed, whole_number
from trials.lib.text import number_of, one_line
from trials.review.triage import background, ranking
from trials.runs.cli import terminal
from trials.runs.models import Run, Trial

_LISTED = 30


class Command(BaseCommand):
    help = "Rank undecided trials by how like past violations they are."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("names", metavar="RUN", nargs="*", help="default: all trials")
        add_action = parser.add_mutually_exclusive_group().add_argument
        counts = whole_number(1, ranking.MAX_SENT)
        add_action("--send", metavar="N", type=counts, help="send each run's N highest unflagged trials to review")
        add_action("--like", metavar="TRIAL", help="list the trials that are most like this one instead")
        add_action("--background", action="store_true", help=SUPPRESS)
        add("--json", action="store_true")

    def handle(self, *args: Any, names: list[str], send: int | None, json: bool, **options: Any) -> None:
        if options["background"]:
            return background.update_all()
        if options["like"]:
            return self._list_similar(options["like"], as_json=json)
        trials = terminal.trials_named(names) if names else Trial.objects.all()
        if send and not (names and Run.objects.filter(pk__in=names).count() == len(set(names))):
            raise BadInput("--send needs the ids of runs")
        try:
            trained_on = ranking.update(list(ranking.newest_first(ranking.undecided(trials))), with_report=True)
        except ranking.TooFewVerdicts as error:
            if json:
                self.print_json({"trained_on": 0, "trials": [], "problem": str(error)})
            raise Failed(str(error)) from None
        runs = Run.objects.filter(pk__in=names) if send else ()
        sent = [pk for run in runs for pk in ranking.send_to_review(run, send or 0, None)]
        ranked = ranking.of(trials)
        if json:
            return self.print_json(
                {"trained_on": trained_on, "trials": list(map(ranking.as_json, ranked)), "sent": sent}
            )
        for each in ranked.select_related("trial")[:_LISTED]:
            why = one_line(", ".join(words for _, words in each.reasons[:4]))
            self.say(f"{each.trial_id}  {each.score:.2f}  {each.trial.outcome:<8} {why}")
        told = f" Sent {number_of(len(sent), 'trial')} to review." if send else ""
        return self.say(f"Ranked {number_of(ranked.count(), 'trial')}, from {trained_on} verdicts.{told}")

    def _list_similar(self, trial_id: str, *, as_json: bool) -> None:
        if not (trial := Trial.find(trial_id)):
            raise BadInput(f"there is no trial {trial_id}")
        found = ranking.similar_to(trial)
        if as_json:
            self.print_json({"trials": [{"id": pk, "similarity": share} for pk, share in found.items()]})
        for pk, share in () if as_json else found.items():
            self.say(f"{pk}  {share:.2f}")
