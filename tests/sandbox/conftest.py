import pytest

from tests.sandbox.bench import Bench


@pytest.fixture
def bench(backend):
    with Bench(backend) as opened:
        yield opened
