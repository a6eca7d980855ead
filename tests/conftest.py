import os
from collections import Counter

import pytest
from django.test import Client

from sandbox.backends import BACKENDS
from tests.support.cast import person
from tests.support.endpoint import ScriptedEndpoint
from tests.support.installation import Installation
from tests.support.needs import need_sandbox
from tests.support.services import PostgreSQL, Redis

_DATABASE_FIXTURES = {"db", "transactional_db", "django_db_setup", "live_server"}
_DOCKER_SAMPLE = 24
_HALVED = ("commands", "faults")  # Each of their tests starts several Python processes.


def pytest_addoption(parser):
    parser.addoption("--database-only", action="store_true", help="only tests that use Django's database in-process")
    parser.addoption(
        "--thorough", action="store_true", help="also the tests marked `thorough`, which CI has no time for"
    )


def _only_when_thorough(config, items):
    """A Docker sandbox costs five times a local one. The conformance suite has them all, and other files a sample."""
    seen, kept = Counter(), Counter()
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        is_sampled = parameters.get("backend") == "docker" and item.path.parent.name != "sandbox"
        seen[item.path] += is_sampled
        is_once_only = config.getoption("--database-only") and item.get_closest_marker("one_database")
        if (
            item.get_closest_marker("thorough")
            or is_once_only
            or (is_sampled and seen[item.path] % _DOCKER_SAMPLE != 1)
        ):
            yield item
        elif item.path.parent.name in _HALVED:
            kept[item.path] += 1
            if kept[item.path] % 2 == 0:
                yield item


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough"):
        config.hook.pytest_deselected(items=(left_out := list(_only_when_thorough(config, items))))
        ids = {item.nodeid for item in left_out}
        items[:] = [item for item in items if item.nodeid not in ids]
    # Each process starts on its own stretch of the list, and the two longest tests must each open one.
    items.sort(key=lambda item: "test_compose" not in item.nodeid)
    if again := [item for item in items if item.name == "test_the_database_tests_pass_on_postgresql"]:
        items.remove(again[0])
        items.insert((len(items) + 1) // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)), again[0])
    if config.getoption("--database-only"):
        items[:] = [i for i in items if _DATABASE_FIXTURES & {*i.fixturenames} or i.get_closest_marker("django_db")]


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(params=list(BACKENDS))
def backend(request):
    """The name of each back end in turn. Tests that take it make up the conformance suite."""
    need_sandbox(request.param)
    return request.param


@pytest.fixture
def local():
    need_sandbox("local")
    return "local"


@pytest.fixture
def endpoint():
    with ScriptedEndpoint() as server:
        yield server


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Migrating takes longer than most tests."""
    first = Installation(tmp_path_factory.mktemp("first"))
    first.command("migrate")
    return first.home / "escapement.sqlite3"


@pytest.fixture
def installation(tmp_path, empty_database):
    made = Installation(tmp_path).with_database(empty_database)
    yield made
    made.close()


@pytest.fixture
def recording(local, transactional_db):
    """For tests that run trials in this process. Their threads need a database that commits."""


@pytest.fixture
def signed_in(db):
    def sign_in(role, name=None):
        client = Client()
        client.force_login(person(role, name))
        return client

    return sign_in
