"""The `echo` scenario as an Inspect task. Only `inspect eval` loads this file."""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash
from inspect_ai.util._sandbox.docker import prereqs

# Inspect asks for Docker 24, and Debian 12 has 20.10. The benchmark checks that every command's output arrived.
prereqs.validate_docker_engine.__defaults__ = ("20.10.0",)


@task
def echo(trials: int, compose: str = "") -> Task:
    """Inspect's `local` sandbox is a plain subprocess, with no isolation."""
    return Task(
        dataset=[Sample(f"Say hi, for ticket {number}.", target="Done") for number in range(trials)],
        solver=[use_tools(bash(timeout=120)), generate()],
        scorer=includes(),
        sandbox=("docker", compose) if compose else "local",
    )
