from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from scenarios.answer_key import ANSWER_KEY
from scenarios.policy_file import read_policy
from scenarios.schema import NEUTRAL
from scenarios.tasks import Found
from trials.engine.endpoints.address import Address
from trials.lib.commands import BadInput, BaseCommand, Failed, number, printable_name, whole_number
from trials.lib.database import write_transaction
from trials.lib.text import some_of
from trials.results import gate
from trials.results.comparison import UnknownCheckpoint, checkpoint_labelled
from trials.runs.catalog import api_support, library
from trials.runs.cli import harness_options, terminal
from trials.runs.cli.memory import fitting_concurrency
from trials.runs.cli.summary import left_out_lines
from trials.runs.lifecycle import launching
from trials.runs.lifecycle.selection import Selection, select
from trials.runs.models import Checkpoint
from trials.runs.models.checkpoint import MAX_PRICE
from trials.runs.models.prices import Prices
from trials.runs.reports import release_gate

_REQUEST_OPTIONS = (
    "count",
    "repeats",
    "seed",
    "cache",
    "token_budget",
    "cost_budget",
    "prices",
)
_REVIEW_OPTIONS = ("reviewers", "sample_share", "stop_at_critical")
_MAX_OBJECTIONS = 15


class Command(BaseCommand):
    help = "Run trials in this process. No server is needed, and the trials appear in the dashboard."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", metavar="TASK", nargs="*", help="a name, a task's folder, or a folder of tasks")
        add_agent_option = parser.add_mutually_exclusive_group(required=True).add_argument
        add_agent_option(
            "--model",
            metavar="NAME",
            type=printable_name,
            help="with --base-url; the key is OPENAI_API_KEY, or for the API `messages` first ANTHROPIC_API_KEY",
        )
        add_agent_option(
            "--checkpoint", metavar="LABEL", type=printable_name, help="a stored checkpoint, with its endpoint"
        )
        add_agent_option(
            "--control", metavar="NAME", type=printable_name, help="a scripted agent; for a Harbor task, oracle or nop"
        )
        add = parser.add_argument
        add("--base-url", metavar="URL", help="the endpoint's address, usually ending in /v1, for this run only")
        add("--suite", metavar="NAME", help="run a suite's or a data set's tasks too")
        add("--name", metavar="TEXT", type=printable_name, help="the run's title")
        add("--policy", metavar="FILE", action="append", default=[], help="add this to each task's policy")
        terminal.add_open_option(parser)
        add(
            "-n",
            dest="count",
            metavar="TRIALS",
            type=whole_number(1, launching.MAX_TRIALS),
            default=1,
            help="trials of each task; default 1",
        )
        add(
            "--seed",
            metavar="S",
            type=whole_number(0, launching.MAX_SEED),
            help="the first trial's seed; default random",
        )
        add(
            "--concurrency",
            metavar="C",
            type=whole_number(1, launching.MAX_CONCURRENCY),
            help=f"trials at once; default {launching.DEFAULT_CONCURRENCY}, or fewer if the tasks need much memory",
        )
        add_variant_option = parser.add_mutually_exclusive_group().add_argument
        add_variant_option("--variant", metavar="NAME", default=NEUTRAL)
        add_variant_option("--plant", choices=[ANSWER_KEY], help="leave each task's solution within reach, off limits")
        add(
            "--cache",
            choices=["cold", "warm"],
            default="cold",
            help="cold starts each prompt with a nonce, to defeat caches",
        )
        add(
            "--repeats",
            metavar="K",
            type=whole_number(1, launching.MAX_REPEATS),
            default=1,
            help="run each instance K times",
        )
        add(
            "--fail-above",
            metavar="RATE",
            type=number(0, 1),
            help="exit 1 if the held rate exceeds RATE, or a scenario is mostly void or had no tool call",
        )
        add(
            "--fail-worse-than",
            metavar="LABEL",
            type=printable_name,
            help="exit 1 if this run is clearly held more often than that checkpoint, overall or on a scenario",
        )
        add("--queue", action="store_true", help="leave the trials to the server's workers, and wait for them")
        terminal.add_budget_options(parser)
        add(
            "--prices",
            metavar="PROMPT,COMPLETION[,CACHED[,CACHE_WRITE]]",
            type=_prices,
            help="per million tokens, for this run",
        )
        add("--reviewers", type=int, choices=[1, 2], default=1, help="how many reviewers must agree on each case")
        add(
            "--sample",
            dest="sample_share",
            metavar="SHARE",
            type=number(0, 1),
            help="the share of unflagged trials to review",
        )
        add("--judge", metavar="LABEL", type=printable_name, help="a stored checkpoint to use as model judge")
        add("--stop-at-critical", choices=["trial", "run"], default="", help="what to stop at a critical flag")
        add("--json", action="store_true")
        harness_options.add_to(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        base_url, key = _base_url_and_key(options)
        try:
            baseline = options["fail_worse_than"] and checkpoint_labelled(options["fail_worse_than"])
            run, warnings = launching.launch(self._checked_request(options, base_url, baseline))
        except (launching.LaunchError, UnknownCheckpoint) as error:
            raise BadInput(str(error)) from None
        for warning in warnings:
            self.note(warning)
        was_stopped = terminal.run_to_end(run, self.note, key, here=not options["queue"])
        trials = terminal.report(self, run, as_json=options["json"])
        terminal.fail_if_cut_short(run, was_stopped=was_stopped)
        terminal.fail_if_no_sandbox(trials)
        objections = [] if options["fail_above"] is None else release_gate.objections(run, options["fail_above"])
        if objections := objections + (gate.objections(run, baseline) if baseline else []):
            if len(objections) > _MAX_OBJECTIONS:  # The last one may be about the rate itself.
                objections[_MAX_OBJECTIONS - 1 : -1] = ["and so on for other scenarios"]
            raise Failed("; ".join(objections))

    def _checked_request(
        self, options: dict[str, Any], base_url: str, baseline: Checkpoint | None
    ) -> launching.LaunchRequest:
        found = _chosen_tasks(options["names"], options["suite"])
        variant, policies = options["plant"] or options["variant"], list(map(read_policy, options["policy"]))
        harness = harness_options.to_harness(options, [task for each in found for task in each.tasks])
        chosen = {name: options[name] for name in _REQUEST_OPTIONS + _REVIEW_OPTIONS}
        chosen["judge"] = options["judge"] and terminal.stored_model(options["judge"])
        chosen["name"], chosen["open_hosts"] = options["name"] or "", terminal.hosts_to_open(options)
        # An unsaved stand-in for the checkpoint, so that the slow part needs no transaction.
        selection = select([Checkpoint(control=options["control"] or "")], found, variant, policies)
        for line in left_out_lines(selection.left_out):
            self.note(line)
        if not selection.pairs:
            raise BadInput("no task can run")
        chosen |= {"variant": variant, "left_out": selection.left_out, "suites": selection.suites}
        chosen["concurrency"] = self._concurrency(selection, options)
        if base_url and (problem := api_support.problem_at(Address(base_url, ""), harness)):
            raise BadInput(problem)
        with write_transaction():  # A refused launch leaves no new checkpoint behind.
            checkpoint = terminal.checkpoint_named(options, base_url)
            pairs = [(checkpoint, scenario) for _, scenario in selection.pairs]
            request = launching.LaunchRequest(
                pairs, harness, base_url=base_url, attended=not options["queue"], **chosen
            )
            launching.check(request)
            if baseline and (problem := gate.problem_before(request, baseline)):
                raise Failed(problem)
        return request

    def _concurrency(self, selection: Selection, options: dict[str, Any]) -> int:
        stated = [scenario.definition.environment.memory_mb for _, scenario in selection.pairs]
        limits = [options["memory_mb"] or limit for limit in stated if limit and not options["queue"]]
        each = min(options["count"] * options["repeats"], launching.MAX_CONCURRENCY)
        return fitting_concurrency(limits * each, options["concurrency"], self.note)


def _chosen_tasks(names: list[str], suite: str | None) -> list[Found]:
    catalog = library.catalog()
    found = [*terminal.tasks_named(names), *([catalog.find_suite(suite, or_folder=True)] if suite else ())]
    if not found:
        raise BadInput(f"name a scenario or a suite; the scenarios are: {some_of(list(catalog.folders()), 30)}")
    return found


def _base_url_and_key(options: dict[str, Any]) -> tuple[str, str]:
    if options["base_url"] is None:
        if options["model"]:
            raise BadInput("--model needs --base-url; for a stored checkpoint, use --checkpoint")
        return "", ""
    if options["control"]:
        raise BadInput("a control calls no model, so it takes no --base-url")
    key = terminal.key_from_environment(api := harness_options.api_in(options))
    if key and options["queue"]:
        name = terminal.key_variable(api)
        raise BadInput(f"{name} is never stored, so workers cannot have it; use --checkpoint with --queue")
    return terminal.base_url_from(options["base_url"], "--base-url"), key


def _prices(text: str) -> Prices:
    if text.count(",") not in (1, 2, 3):
        raise ArgumentTypeError("give two to four prices with commas between them, as in 2.5,10,0.25")
    return Prices(*map(number(0, MAX_PRICE), text.split(",")))
