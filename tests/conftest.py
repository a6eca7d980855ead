import os

import pytest
from django.test import Client

from sandbox.backends import BACKENDS
from tests.support.cast import person
from tests.support.endpoint import ScriptedEndpoint
from tests.support.installation import Installation
from tests.support.needs import need_sandbox
from tests.support.services import PostgreSQL, Redis

_DATABASE_FIXTURES = {"db", "transactional_db", "django_db_setup", "live_server"}


def pytest_addoption(parser):
    parser.addoption("--database-only", action="store_true", help="only tests that use Django's database in-process")
    parser.addoption(
        "--thorough", action="store_true", help="also the tests marked `thorough`, which CI has no time for"
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("thorough")])
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]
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
