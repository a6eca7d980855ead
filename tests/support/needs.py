"""What a test needs from the machine. On a user's machine a lack skips the test; in CI it fails it."""

import functools
import os

import pytest

from sandbox.backends import diagnose

_diagnose = functools.cache(diagnose)


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this machine lacks {what}")
    return present


def need_sandbox(name):
    diagnosis = _diagnose(name)
    need(diagnosis.ok, f"a `{name}` sandbox: {diagnosis.detail}")
