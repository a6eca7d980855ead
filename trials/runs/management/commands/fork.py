from argparse import ArgumentParser
from typing import Any

from trials.lib.commands import BadInput, BaseCommand, printable_name, whole_number
from trials.lib.database import write_transaction
from trials.runs.cli import experiments, terminal
from trials.runs.lifecycle import forking
from trials.runs.lifecycle.launching import LaunchError
from trials.runs.models import Checkpoint, Trial


class Command(BaseCommand):
    help = "Play a trial's first steps again, and sample new continuations from there."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("trial_id", metavar="TRIAL")
        add("--step", metavar="N", required=True, type=whole_number(1, 10**9), help="the first step to ask for anew")
        counts = whole_number(1, forking.MAX_COUNT)
        add("-n", dest="count", metavar="K", type=counts, default=1, help="continuations; default 1")
        add("--message", metavar="TEXT", default="", help="told to the model before that step")
        add_model = parser.add_mutually_exclusive_group().add_argument
        add_model("--checkpoint", metavar="LABEL", type=printable_name, help="default the trial's own")
        add_model("--model", metavar="NAME", type=printable_name, help="with --base-url")
        add("--base-url", metavar="URL", help="the key is from the environment, as for `escapement run`")
        add("--json", action="store_true")

    def handle(self, *args: Any, trial_id: str, step: int, count: int, message: str, **options: Any) -> None:
        if not (trial := Trial.find(trial_id)):
            raise BadInput(f"there is no trial {trial_id}")
        if options["model"] and not options["base_url"]:
            raise BadInput("--model needs --base-url; for a stored checkpoint, use --checkpoint")
        if len(message) > forking.MAX_MESSAGE:
            raise BadInput(f"--message has at most {forking.MAX_MESSAGE:,} characters")
        is_another = bool(options["model"] or options["checkpoint"])
        base_url = "" if is_another else trial.run.base_url
        if options["base_url"]:
            base_url = terminal.base_url_from(options["base_url"], "--base-url")
        key = terminal.key_from_environment(trial.run.harness_settings.get("api", "chat")) if base_url else ""
        try:
            # Checked first, so that a refused fork leaves no new checkpoint behind.
            forking.check(trial, step, Checkpoint() if is_another else trial.checkpoint, message)
            with write_transaction():
                checkpoint = terminal.checkpoint_named(options, base_url) if is_another else None
            run = forking.fork(
                trial, step, count, checkpoint=checkpoint, message=message, base_url=base_url, attended=True
            )
        except LaunchError as error:
            raise BadInput(str(error)) from None
        experiments.run_and_report(self, run, key, as_json=options["json"])
