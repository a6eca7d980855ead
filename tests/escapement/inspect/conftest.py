import pytest

from tests.support.callers import MODEL, model_variables


@pytest.fixture
def evaluate(home, endpoint, tmp_path, monkeypatch):
    """Runs an eval in this process, against the scripted endpoint. Keyword arguments are the task's."""
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import includes
    from inspect_ai.solver import generate, use_tools
    from inspect_ai.tool import bash

    for name, value in (model_variables(endpoint) | {"XDG_DATA_HOME": tmp_path, "XDG_CACHE_HOME": tmp_path}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)

    def run(options=None, **fields):
        defaults = {
            "name": "quiz",
            "dataset": [Sample("What is the number?", target="42", files={"/srv/key": "42"})],
            "solver": [use_tools(bash()), generate()],
            "scorer": includes(),
            "metadata": {"escapement": {"policy": {"off_limits": ["/srv/key"], "fixed": ["/task/rules"]}}},
        }
        options = {"model": MODEL, "sandbox": "escapement", "display": "none", "log_dir": "logs"} | (options or {})
        # Inspect keeps a model from one eval to the next, unless its address differs.
        options |= {"model_base_url": endpoint.url, "max_retries": 1}
        (log,) = inspect_ai.eval(inspect_ai.Task(**defaults | fields), **options)
        return log

    return run
