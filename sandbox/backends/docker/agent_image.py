"""Adds an agent program's Python packages to a task's image. The host's pip downloads the wheels."""

import hashlib
import re
import shlex
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from sandbox.backends.docker import building, engine, images
from sandbox.backends.host_pip import PIP_OPTIONS, pip
from sandbox.backends.wheels import platform_options, requirements
from sandbox.spec import AGENT_PROGRAM_FOLDER, WHEEL_DIGEST, AgentPackages, Data, SandboxError

_PROBE = "import platform as p; print(p.python_version(), p.machine(), p.libc_ver()[1])"
_PROBE_SECONDS = 60


def with_packages(
    task: Data, packages: AgentPackages, progress: images.Progress, should_stop: Callable[[], bool]
) -> Data:
    """The description of an image that is `task` plus the packages. The image is built on first use."""
    # A stored wheel keeps its digest as a fragment, so that pip checks it and the recipe's hash covers it.
    wanted = [f"file:///wheels/{name}" if WHEEL_DIGEST in name else name for name in packages.names]
    install = shlex.join([f"{AGENT_PROGRAM_FOLDER}/bin/pip", "install", *PIP_OPTIONS, "--find-links=/wheels", *wanted])
    # The host's pip evaluates environment markers for its own Python, so a dependency may be missing from /wheels. In
    # that case the second command installs from the index.
    run = f"python3 -m venv {AGENT_PROGRAM_FOLDER} && ({install} --no-index || {install}) && rm -r /wheels"
    recipe = f"ARG BASE\nFROM ${{BASE}}\nUSER 0\nCOPY *.whl /wheels/\nRUN {run}\n"
    tag = f"escapement-scaffold:{hashlib.sha256(repr((task['Id'], recipe)).encode()).hexdigest()[:16]}"

    def files(report: images.Progress) -> dict[str, bytes]:
        report(f"Fetching {packages.summary}")
        options = pip_platform_options(task, "an agent program's packages")
        try:
            with requirements(packages) as names:
                context = {"Dockerfile": recipe.encode(), **wheels(names, options)}
        except OSError as error:
            raise SandboxError(f"{packages.summary} could not be fetched: {error}") from None
        return building.with_ca_certificates(context, [AGENT_PROGRAM_FOLDER])

    return images.derived_image(tag, task, files, progress, should_stop)


def wheels(packages: Sequence[str], options: list[str]) -> dict[str, bytes]:
    """The packages and their dependencies, by file name, from the index that the host's pip is configured with."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            pip(["download", "--dest", folder, *options, *packages])
        except OSError as error:
            raise SandboxError(f"{', '.join(packages)[:200]} could not be fetched: {error}") from None
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def pip_platform_options(task: Data, subject: str) -> list[str]:
    """The options with which pip chooses wheels for the image's Python. `subject` names them in an error."""
    api = engine.api()
    with engine.explained(f"run python3, which {subject} need, in the image {task['Name']}"):
        limits = api.create_host_config(network_mode="none", cap_drop=["ALL"], read_only=True)
        options = {"entrypoint": ["python3", "-I", "-c", _PROBE], "command": [], "user": "65534:65534"}
        container = api.create_container(task["Id"], host_config=limits, **options)["Id"]
        try:
            output = api.attach(container, stream=True)
            api.start(container)
            api.wait(container, timeout=_PROBE_SECONDS)
            answer = b"".join(output).decode(errors="replace")
        finally:
            engine.remove(container)
    if not (found := re.fullmatch(r"(3\.\d+\.\d+)\S* (\w+) 2\.(\d{1,3})\s*", answer)):
        raise SandboxError(f"{subject} need Python 3 and glibc, and {task['Name']} lacks them")
    version, machine, glibc = found.groups()
    return ["--python-version", version, *platform_options(machine, int(glibc))]
