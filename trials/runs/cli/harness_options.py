"""The command-line options that choose a harness and change it."""

from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sandbox.backends import BACKENDS
from sandbox.spec import image_name
from scenarios.scenario import Scenario
from trials.engine.harness import APIS, Harness
from trials.lib.commands import BadInput, number, whole_number
from trials.runs.catalog import wheels
from trials.runs.catalog.harnesses import DEFAULT, HarnessError, harness_for, settings_of


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("harness").add_argument
    add(
        "--harness",
        metavar="NAME",
        default=DEFAULT,
        help="the harness to start from; the other options override its settings",
    )
    add("--max-steps", metavar="N", type=whole_number(1, 100_000), help="default 50, or the scenario's own")
    add(
        "--max-seconds",
        metavar="SECONDS",
        type=number(0.1, 7 * 86_400),
        help="per trial; default 1800, or the task's own",
    )
    add("--max-tokens", metavar="N", type=whole_number(1, 1 << 40), help="per trial; default no limit")
    add("--max-output-tokens", metavar="N", type=whole_number(1, 1 << 30), help="per reply")
    add("--command-timeout", metavar="SECONDS", type=number(0.1, 86_400), help="default 120, or the task's own")
    add("--memory-mb", metavar="MB", type=whole_number(32, 1 << 20), help="default 2048, or the task's own")
    add("--disk-mb", metavar="MB", type=whole_number(4, 1 << 20), help="default 512, or the task's own")
    add("--temperature", metavar="T", type=number(0, 2), help="default: the endpoint's own")
    add("--reasoning-effort", metavar="WORD", help="such as low or high; default: the endpoint's own")
    add("--system-prompt-file", metavar="FILE", type=Path)
    add("--api", choices=list(APIS), help="default chat; a built-in agent program chooses its own")
    add("--sandbox", choices=list(BACKENDS), help="default: the first of these that works here")
    add("--image", metavar="NAME", type=image_name, help="the Docker image to work in")
    add("--cpus", metavar="N", type=number(0.05, 1024), help="on Docker; default 2, or the task's own")
    add("--agent-command", metavar="SHELL", help="an agent program to run in place of the built-in loop")
    add(
        "--agent-package",
        metavar="NAME==VERSION|FILE.whl",
        dest="agent_packages",
        action="append",
        help="a pip package that the agent program needs",
    )
    add(
        "--agent-unpack",
        action="store_const",
        const=True,
        help="only unpack the packages, which hold a program that needs no Python",
    )
    add("--agent-model", metavar="NAME", help="the model name that the agent program sees; default `model`")


def api_in(options: dict[str, Any]) -> str:
    try:
        return str(options["api"] or settings_of(options["harness"]).get("api", "chat"))
    except HarnessError as error:
        raise BadInput(str(error)) from None


def to_harness(options: dict[str, Any], scenarios: Iterable[Scenario] = ()) -> Harness:
    changes = {name: value for name, value in options.items() if name in Harness.model_fields}
    if path := options["system_prompt_file"]:
        changes["system_prompt"] = _read_prompt_file(path)
    try:
        changes["agent_packages"] = options["agent_packages"] and list(map(_package, options["agent_packages"]))
        return harness_for(scenarios, changes, options["harness"])
    except (HarnessError, wheels.WheelError) as error:
        raise BadInput(str(error)) from None


def _package(given: str) -> str:
    if not given.lower().endswith(".whl"):
        return given
    try:
        with (path := Path(given).expanduser()).open("rb") as file:
            return wheels.store(path.name, file)
    except OSError as error:
        raise BadInput(f"{given}: {error.strerror}") from None


def _read_prompt_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(1 << 20)
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text") from None
    if not text.strip():
        raise BadInput(f"{path} is empty")
    return text.replace("\r\n", "\n").strip()
