"""Installs an agent program's packages for the `local` back end, once for each machine."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from sandbox.backends import host_pip, wheels
from sandbox.spec import AGENT_PROGRAM_FOLDER, AgentPackages, Interrupted, SandboxError

_SANDBOX_PYTHONS = ("/usr/local/bin/python3", "/usr/bin/python3")
_POLL_SECONDS, _REPORT_SECONDS, _MAX_SECONDS = 0.1, 15, 1800


def cache_folder() -> Path:
    """Where installed packages are cached.

    Root's cache is outside its home, which the unprivileged warden cannot read.
    """
    if chosen := os.environ.get("ESCAPEMENT_AGENT_CACHE"):
        return Path(chosen).resolve()
    default = "/var/cache" if os.getuid() == 0 else os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(default, "escapement-agents")


def installed(packages: AgentPackages, progress: Callable[[str], None], should_stop: Callable[[], bool]) -> Path:
    """Return a folder with these packages, installing them on first use.

    The folder works only when it is mounted at AGENT_PROGRAM_FOLDER.
    """
    python = "" if packages.unpack_only else _sandbox_python()
    folder = cache_folder() / hashlib.sha256(repr((python, list(packages.names))).encode()).hexdigest()[:16]
    if folder.is_dir():
        return folder
    names = packages.summary
    progress(f"Installing {names}. This happens once, and takes a minute or two.")
    started = reported = time.monotonic()

    def wait() -> None:
        nonlocal reported
        if should_stop():
            raise Interrupted
        if (now := time.monotonic()) - started > _MAX_SECONDS:
            raise SandboxError(f"{names} could not be installed in {_MAX_SECONDS} s")
        if now - reported > _REPORT_SECONDS:
            reported = now
            progress(f"Installing {names}: {now - started:.0f} s so far")
        time.sleep(_POLL_SECONDS)

    try:
        if not folder.parent.is_dir():
            folder.parent.mkdir(parents=True, exist_ok=True)
            folder.parent.chmod(0o755)
        with _locked(folder.with_suffix(".lock"), wait):
            if not folder.is_dir():
                _install(python, packages, folder, wait)
    except OSError as error:
        raise SandboxError(f"{names} could not be installed: {error}") from None
    return folder


def contents(folder: Path) -> list[str]:
    """`name==version` for each package in the folder, dependencies included."""
    found = [*folder.glob("lib/*/site-packages/*.dist-info"), *folder.glob("*.dist-info")]
    return sorted(path.stem.replace("-", "==") for path in found)


def _sandbox_python() -> str:
    for path in map(Path, _SANDBOX_PYTHONS):
        if path.exists() and path.resolve().is_relative_to("/usr"):
            return str(path.resolve())
    raise SandboxError("an agent program's packages need a python3 under /usr, which is all that the sandbox sees")


@contextlib.contextmanager
def _locked(path: Path, wait: Callable[[], None]) -> Iterator[None]:
    with path.open("w") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                wait()
        yield


def _install(python: str, packages: AgentPackages, folder: Path, wait: Callable[[], None]) -> None:
    for leftover in folder.parent.glob(f"{folder.name}.partial-*"):
        shutil.rmtree(leftover, ignore_errors=True)
    # Use a new folder each time, because a pip started by a killed harness may still be writing to the old one.
    staging = Path(tempfile.mkdtemp(prefix=f"{folder.name}.partial-", dir=folder.parent))
    try:
        if packages.unpack_only:
            wheels.unpack(packages, staging, [], wait)
        else:
            _make_environment(python, packages, staging, wait)
        staging.chmod(0o755)
        staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _make_environment(python: str, packages: AgentPackages, folder: Path, wait: Callable[[], None]) -> None:
    host_pip.run([python, "-I", "-m", "venv", "--without-pip", str(folder)], wait)
    with wheels.requirements(packages) as wanted:
        host_pip.pip(["--python", str(folder / "bin/python"), "install", *wanted], wait)
    if not contents(folder):
        raise OSError("pip installed to another folder; remove `target`, `prefix` and `root` from its configuration")
    for script in (folder / "bin").iterdir():
        if script.is_file() and not script.is_symlink() and (text := script.read_bytes()).startswith(b"#!"):
            script.write_bytes(text.replace(bytes(folder), AGENT_PROGRAM_FOLDER.encode()))
    (folder / "pyvenv.cfg").write_text(f"home = {Path(python).parent}\ninclude-system-site-packages = false\n")
