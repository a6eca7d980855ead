"""Keeps a standalone agent program in a volume, which the sandboxes of all images share read-only.

An image layer would be stored again for each task's image, and such a program takes hundreds of megabytes.

Workers on several hosts may share an engine, so each fills a volume with a name of its own. It then creates an empty
*pointer* volume, whose label names the full one. The engine creates a name only once, so all agree on the first.
"""

import concurrent.futures
import contextlib
import hashlib
import secrets
import tarfile
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import docker.errors

from sandbox.backends import wheels
from sandbox.backends.docker import engine
from sandbox.spec import AGENT_PROGRAM_FOLDER, AgentPackages, Data, SandboxError, Spec

_LABEL = "escapement.agent"
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_GLIBC_MINOR = 28  # The image's own version is unknown. Debian 10 and later have at least this one.
_POLL_SECONDS = 0.1

_lock = threading.Lock()
_in_progress: dict[str, concurrent.futures.Future[str]] = {}


def volume_with(packages: AgentPackages, spec: Spec, task: Data, helper: Data, should_stop: Callable[[], bool]) -> str:
    """The name of a volume with the packages for the image `task`. The image `helper` mounts it while it is filled."""
    machine: str = _MACHINES.get(task["Architecture"]) or task["Architecture"]
    pointer = f"escapement-agent-{hashlib.sha256(repr((packages.names, machine)).encode()).hexdigest()[:16]}"
    with engine.explained("inspect a volume"):
        if found := _target_of(pointer):
            return found
    spec.progress(f"Installing {packages.summary}. This happens once, and takes a minute or two.")
    with _lock:
        if pointer not in _in_progress or _in_progress[pointer].done():
            _in_progress[pointer] = engine.run_in_thread(lambda: _install(packages, machine, pointer, helper["Id"]))
        future = _in_progress[pointer]
    return engine.wait_for(future, should_stop)


def _target_of(pointer: str) -> str:
    """The full volume's name, or "". A pointer whose volume was pruned is removed."""
    api = engine.api()
    with contextlib.suppress(docker.errors.NotFound):
        name: str = api.inspect_volume(pointer)["Labels"][_LABEL]
        with contextlib.suppress(docker.errors.NotFound):
            if api.inspect_volume(name)["Labels"]:  # Mounting a missing volume creates an empty one, with no label.
                return name
        api.remove_volume(pointer)
    return ""


def _install(packages: AgentPackages, machine: str, pointer: str, helper_image: str) -> str:
    with tempfile.TemporaryFile() as archive:
        try:
            with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=archive, mode="w") as tar:
                options = wheels.platform_options(machine, _GLIBC_MINOR)
                wheels.unpack(packages, Path(folder), options, lambda: time.sleep(_POLL_SECONDS))
                for path in Path(folder).iterdir():
                    tar.add(path, path.name)
        except OSError as error:
            raise SandboxError(f"{packages.summary} could not be installed: {error}") from None
        archive.seek(0)
        api, name, chosen = engine.api(), f"{pointer}-{secrets.token_hex(4)}", ""
        with engine.explained(f"store {packages.summary} in a volume"):
            api.create_volume(name, labels={_LABEL: name})
            try:
                config = api.create_host_config(binds=[f"{name}:{AGENT_PROGRAM_FOLDER}"], network_mode="none")
                container = api.create_container(helper_image, host_config=config)["Id"]  # It is never started.
                try:
                    api.put_archive(container, AGENT_PROGRAM_FOLDER, archive)
                finally:
                    engine.remove(container)
                chosen = api.create_volume(pointer, labels={_LABEL: name})["Labels"][_LABEL]
            finally:
                if chosen != name:
                    api.remove_volume(name)
    return str(chosen)
