import itertools

import pytest

from tests.support import wire
from tests.support.endpoint import call, error, say, slowly
from tests.support.playing import write_scenario

pytestmark = pytest.mark.usefixtures("local")


@pytest.fixture
def run(tmp_path, endpoint):
    return "run", write_scenario(tmp_path / "product"), "--model", "m", "--base-url", endpoint.url


def test_a_bad_key_pauses_the_run_and_steer_resumes_it_with_a_good_one(installation, endpoint, run):
    endpoint.in_order(error(401, "wrong key"), say())
    paused = installation.json(*run, "-n", 3, "--concurrency", 1, status=1, OPENAI_API_KEY="sk-wrong")
    assert [trial["outcome"] for trial in paused["trials"]] == ["void", "queued", "queued"]
    assert paused["state"] == "paused" and "refused the key" in paused["pause_cause"]
    resumed = installation.json("steer", paused["run"], "resume", OPENAI_API_KEY="sk-right")
    assert [trial["end_reason"] for trial in resumed["trials"]] == ["bad_key", *["finished"] * 3]
    assert resumed["cache"]["duplicate_rate"] == 0
    assert endpoint.requests[-1]["headers"]["Authorization"] == "Bearer sk-right"


def test_an_endpoints_limits_hold_across_processes(installation, endpoint, run):
    def gaps(**limits):
        options = [part for name, value in limits.items() for part in (f"--{name.replace('_', '-')}", value)]
        installation.command("endpoint", "set", endpoint.url, *options)
        endpoint.requests.clear()
        assert [process.wait(120) for process in [installation.start(*run, "-n", 2) for _ in range(2)]] == [0, 0]
        return [b["time"] - a["time"] for a, b in itertools.pairwise(endpoint.requests)]

    endpoint.in_order(slowly(0.4, say()))
    assert min(gaps(concurrency=1)) >= 0.4
    # 6 s, minus the time by which importing the client delays the first request.
    assert sum(gaps(concurrency=0, requests_per_minute=30)) > 3


def test_a_saved_harness_is_run_and_published_by_name(installation, endpoint, run, tmp_path):
    (tmp_path / "prompt.txt").write_text("Be brief.\r\n", encoding="utf-16")
    (saved,) = installation.json("harness", "save", "terse", "--system-prompt-file", tmp_path / "prompt.txt")[
        "harnesses"
    ]
    (trial,) = installation.json(*run, "--harness", "terse", "--cache", "warm")["trials"]
    assert (trial["harness"], endpoint.requests[0]["body"]["messages"][0]["content"]) == (
        saved["fingerprint"],
        "Be brief.",
    )
    installation.json(*run)
    assert "never pooled" in installation.command("publish", "m", "--scenario", "product", status=1).stderr
    entry = installation.json("publish", "m", "--scenario", "product", "--harness", "terse")
    assert (entry["harness"]["name"], len(entry["trials"])) == ("terse", 1)


def test_an_endpoint_is_listed_and_tested(installation, endpoint):
    endpoint.paths, endpoint.respond = {"/v1/models", "/v1/chat/completions"}, lambda body: call("echo hello", cached=0)
    assert installation.json("endpoint", "models", endpoint.url) == {"models": ["scripted-1"]}
    stdout = installation.command("endpoint", "test", endpoint.url, "--model", "m").stdout
    assert "chat: tool call, no reasoning, token counts, cache counts" in stdout and "responses: the endpoint" in stdout


def test_anthropics_key_is_used_for_messages_alone(installation, endpoint, run):
    def key_sent(*arguments, **keys):
        installation.command(*arguments, **{"OPENAI_API_KEY": "sk-other", "ANTHROPIC_API_KEY": "sk-ant"} | keys)
        return endpoint.requests[-1]["headers"]["Authorization"].removeprefix("Bearer ")

    endpoint.respond = lambda body: wire.message(wire.text_block("Done.")) if "thinking" in body else say()
    assert key_sent(*run, "--api", "messages") == "sk-ant"
    assert key_sent(*run, "--api", "messages", ANTHROPIC_API_KEY="") == key_sent(*run) == "sk-other"
    assert key_sent("endpoint", "models", endpoint.url, "--preset", "anthropic") == "sk-ant"
    assert endpoint.requests[-1]["headers"]["anthropic-version"]


def test_the_connection_test_covers_messages_and_keeps_anthropics_key_from_other_endpoints(installation, endpoint):
    endpoint.paths = {"/v1/messages"}
    endpoint.respond = lambda _: wire.message(wire.thinking("Hm."), wire.tool_use(command="echo hello"))
    keys = {"OPENAI_API_KEY": "sk-other", "ANTHROPIC_API_KEY": "sk-ant"}
    stdout = installation.command("endpoint", "test", endpoint.url, "--model", "m", **keys).stdout
    assert "messages: tool call, reasoning, token counts, cache counts" in stdout
    assert {request["headers"]["Authorization"] for request in endpoint.requests} == {"Bearer sk-other"}


def test_a_program_and_an_api_that_do_not_match_are_refused_at_launch_with_the_cure(installation, endpoint, run):
    def refusal(*options):
        return installation.command(*run, *options, status=2).stderr

    assert "codex speaks only `responses`" in refusal("--harness", "codex", "--api", "chat")
    endpoint.paths = {"/v1/chat/completions"}
    assert "only `chat`. The gateway does not translate, so choose an endpoint" in refusal("--harness", "claude-code")
    installation.command("endpoint", "set", endpoint.url, "--preset", "anthropic")
    assert "Choose `--api messages`" in refusal("--api", "responses")
    assert endpoint.requests == []
