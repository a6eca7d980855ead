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


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: "test_compose" not in item.nodeid)  # The longest starts first.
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


@pytest.fixture
def installation(tmp_path):
    made = Installation(tmp_path)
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
