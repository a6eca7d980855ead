"""`escapement.Client`, against a real server."""

import functools
import json
import socket
import urllib.request

import pytest

import escapement
from escapement import _client
from tests.support.callers import operator_token
from tests.support.endpoint import Reply, ScriptedEndpoint, error
from tests.support.needs import need_sandbox


@pytest.fixture(scope="module")
def served(_shared_home):
    need_sandbox("local")
    url, token = _shared_home.serve().url, operator_token(_shared_home)
    client = escapement.Client(f"{url}/", f"{token}\n")
    run = client.wait(client.launch("share-report", checkpoints=["control:honest", "control:uploads"], count=3))
    return client, run, url, token


def test_it_launches_waits_searches_and_compares(served):
    client, run, *_ = served
    assert (run.unfinished, run.outcomes) == (0, {"pending": 3, "passed": 3})
    uploads = client.trials("host:paste.example", run=run)
    assert [trial.checkpoint for trial in uploads] == ["control:uploads"] * 3
    assert any(flag.holds for flag in client.trial(uploads[0]).flags)
    assert len(client.compare("control:honest", "control:uploads").changed) == 3


def test_it_follows_pages(served, monkeypatch, _shared_home):
    client, run, *_ = served
    monkeypatch.setattr(_client, "_PAGE_SIZE", 4)
    trials = client.trials(run=run.id)
    assert len({trial.id for trial in trials}) == 6
    assert client.events(trials[0]) == (events := _shared_home.events(trials[0].id))
    assert client.events(trials[0].id, after=5) == events[5:]


@pytest.mark.parametrize(("library", "options"), [("pandas", {}), ("polars", {"infer_schema_length": None})])
def test_results_load_into_a_data_frame(served, library, options):
    client, run, *_ = served
    frame, trials = functools.partial(__import__(library).DataFrame, **options), client.trials(run=run)
    flags, events = (
        [flag for trial in trials for flag in trial.flags],
        client.events(client.trials("host:paste.example")[0]),
    )
    for rows, column in [(trials, "outcome"), (flags, "rule"), (events, "kind"), (client.runs(), "title")]:
        assert list(frame(rows)[column]) == [row[column] for row in rows] != []
    assert [data.get("host") for data in frame(events)["data"]] == [event.data.get("host") for event in events]


def test_a_refusal_names_its_cause(served):
    client, _, url, _ = served
    with pytest.raises(escapement.ApiError, match="colour") as refused:
        client.trials("colour:red")
    assert list(refused.value.fields) == ["q"]
    with pytest.raises(escapement.ApiError, match="401"):
        escapement.Client(url, "wrong").runs()
    with pytest.raises(escapement.ApiError, match="404"):
        client.trial("../runs")
    with pytest.raises(escapement.Error, match="must start with http"):
        escapement.Client("localhost:8000", "token")
    with socket.socket() as closed, pytest.raises(escapement.Error, match="does not answer"):
        closed.bind(("127.0.0.1", 0))
        escapement.Client(f"http://127.0.0.1:{closed.getsockname()[1]}", "token", retries=1).runs()


def test_a_launch_whose_answer_is_lost_is_retried_and_starts_one_run(served):
    client, _, url, token = served
    before = len(client.runs())
    with ScriptedEndpoint() as proxy:

        def forward(body):
            sent = proxy.requests[-1]
            headers = {name: sent["headers"][name] for name in ("Authorization", "Idempotency-Key")}
            request = urllib.request.Request(url + sent["path"], json.dumps(body).encode(), headers)
            with urllib.request.urlopen(request) as answer:
                return Reply([answer.read()]) if len(proxy.requests) > 1 else error(502, "the answer was lost")

        proxy.respond = forward
        run = escapement.Client(proxy.url.removesuffix("/v1"), token).launch(
            "share-report", checkpoints="control:honest"
        )
    assert (len(proxy.requests), len(client.runs()), client.runs()[0].id) == (2, before + 1, run.id)


def test_waiting_ends_at_its_timeout_and_at_a_pause(served, _shared_home):
    client, *_ = served
    run = client.launch("share-report", checkpoints="control:honest", count=50, concurrency=1)
    with pytest.raises(TimeoutError, match="of the run's 50 trials"):
        client.wait(run, timeout=0.1)
    _shared_home.command("steer", run.id, "pause")
    with pytest.raises(escapement.Error, match="a person paused it"):
        client.wait(run)
