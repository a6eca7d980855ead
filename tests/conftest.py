import pytest

from sandbox.backends import BACKENDS
from tests.support.endpoint import ScriptedEndpoint
from tests.support.needs import need_sandbox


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
