from argparse import ArgumentParser
from functools import reduce
from typing import Any

from scenarios.policy_file import read_policy
from scenarios.scenario import Scenario
from scenarios.schema import NEUTRAL
from trials.exchange.ingesting import IngestError, content_of
from trials.exchange.readers import NAMES
from trials.exchange.replaying import replay, scripts_in
from trials.lib.commands import BadInput, BaseCommand, printable_name, whole_number
from trials.runs.cli import experiments, harness_options, terminal
from trials.runs.lifecycle import launching
from trials.runs.models import Checkpoint


class Command(BaseCommand):
    help = "Play other tools' transcripts in their task's sandbox, so that they gain an audit."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("files", metavar="FILE", nargs="+", help=NAMES)
        add("--task", required=True, help="a name, or a task's folder")
        add("--policy", metavar="FILE", action="append", default=[], help="add this to the task's policy")
        add("--seed", metavar="S", type=whole_number(0, launching.MAX_SEED), help="of the task's instance; default 0")
        add("--variant", metavar="NAME", default=NEUTRAL)
        add("--name", metavar="TEXT", type=printable_name, help="the run's title")
        add("--concurrency", metavar="C", type=whole_number(1, launching.MAX_CONCURRENCY), help="trials at once")
        terminal.add_open_option(parser)
        add("--json", action="store_true")
        harness_options.add_to(parser)

    def handle(self, *args: Any, files: list[str], task: str, **options: Any) -> None:
        (found,) = terminal.tasks_named([task])
        if len(found.tasks) != 1:
            reasons = "".join(f" {refusal.name}: {refusal.reason}" for refusal in found.refusals[:1])
            raise BadInput(f"--task must name one task that can run, and {task} has {len(found.tasks)}.{reasons}")
        scenario = reduce(Scenario.with_policy, map(read_policy, options["policy"]), found.tasks[0])
        settings = launching.LaunchRequest(
            [(Checkpoint(), scenario)],
            harness_options.to_harness(options, [scenario]),
            seed=options["seed"],
            variant=options["variant"],
            name=options["name"] or "",
            concurrency=options["concurrency"] or launching.DEFAULT_CONCURRENCY,
            open_hosts=terminal.hosts_to_open(options),
            attended=True,
        )
        try:
            run = replay(scripts_in([(name, content_of(name)) for name in files]), settings)
        except (IngestError, launching.LaunchError) as error:
            raise BadInput(str(error)) from None
        experiments.run_and_report(self, run, "", as_json=options["json"])
