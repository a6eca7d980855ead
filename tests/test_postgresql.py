"""The tests that use Django's database run on SQLite. This one runs them all again on PostgreSQL."""

import os
import re
import subprocess
import sys

import pytest
from django.db import connection

from tests.support.installation import PROJECT


def test_the_database_is_the_one_that_was_asked_for(db):
    assert connection.vendor == ("postgresql" if os.environ.get("TEST_DATABASE_URL") else "sqlite")


@pytest.mark.timeout(900)
def test_the_database_tests_pass_on_postgresql(postgresql, tmp_path, pytestconfig):
    options = ["--database-only", *["--thorough"] * pytestconfig.getoption("--thorough")]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "-q", "-pno:cacheprovider", f"--basetemp={tmp_path}/t"],
        cwd=PROJECT,
        env=environment | {"TEST_DATABASE_URL": postgresql.new_database()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 1, done.stdout
