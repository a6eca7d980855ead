"""Runs this machine's pip, which has its index and certificates, to fetch and install wheels."""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

# Only wheels are allowed, so that no package's code (such as setup.py) runs outside a sandbox.
PIP_OPTIONS = ("--only-binary=:all:", "--no-input", "--disable-pip-version-check", "--progress-bar=off")

# With these variables, pip would install elsewhere, or would take the host's packages as already installed.
_IGNORED_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_NO_DEPS")
_POLL_SECONDS = 0.1


def pip(arguments: list[str], wait: Callable[[], None] = lambda: time.sleep(_POLL_SECONDS)) -> None:
    """`wait` is called again and again until pip exits. Raises OSError with pip's stderr."""
    if importlib.util.find_spec("pip"):
        program = [sys.executable, "-m", "pip"]
    elif other := shutil.which("pip3"):  # A virtual environment made by uv has no pip of its own.
        program = [other]
    else:
        raise OSError("pip is not installed")
    run([*program, *arguments, *PIP_OPTIONS], wait)


def run(command: list[str], wait: Callable[[], None]) -> None:
    inherited = {name: value for name, value in os.environ.items() if name not in _IGNORED_VARIABLES}
    variables = inherited | {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0"}
    with tempfile.TemporaryFile() as errors:
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(
            command,
            stdin=quiet,
            stdout=quiet,
            stderr=errors,
            env=variables,
            cwd="/",
            umask=0o022,
            start_new_session=True,
        )
        try:
            while process.poll() is None:
                wait()
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)  # Kill the group: `pip --python` runs a second pip as a child.
                process.wait()
        if process.returncode:
            errors.seek(0)
            raise OSError(errors.read().decode(errors="replace").strip()[-600:])
