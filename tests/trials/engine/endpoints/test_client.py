import socket
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace

import pytest

from tests.support.endpoint import Reply, ScriptedEndpoint, error, say
from tests.trials.engine.talking import PROMPT, ask, model_at
from trials.engine.endpoints import transport
from trials.engine.endpoints.base import TransientError
from trials.record.endings import Ended


@pytest.fixture(autouse=True)
def fresh_clients():
    transport._client.cache_clear()


@pytest.mark.parametrize(("key", "sent"), [("", None), ("its-own-key", "Bearer its-own-key")])
def test_an_endpoint_gets_its_own_key_and_nothing_from_the_environment(endpoint, monkeypatch, key, sent):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "WEBHOOK_SECRET"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer ambient\nX-Team: ambient")
    ask(endpoint, say(), key=key)
    assert "ambient" not in str(endpoint.requests[0]["headers"])
    assert endpoint.requests[0]["headers"]["Authorization"] == sent


def test_no_cookie_passes_from_one_trial_to_the_next(endpoint):
    ask(endpoint, Reply(say().chunks, 200, {"Set-Cookie": "route=1; Path=/"}))
    ask(endpoint, say())
    assert "Cookie" not in endpoint.requests[-1]["headers"]


def test_an_error_is_not_read_to_its_end(endpoint):
    with pytest.raises(TransientError, match="status 500"):
        ask(endpoint, Reply([b"x" * (2 << 20)], 500, cut=True))


def test_a_proxy_that_cannot_be_used_is_named_as_the_cause(monkeypatch):
    monkeypatch.setenv("all_proxy", "socks://127.0.0.1:1")
    with pytest.raises(Ended, match="proxy variables"):
        transport.wait_for(transport.fetch("https://127.0.0.1:1", "", "/models", {}), lambda: None)


def test_neither_a_redirect_nor_a_proxy_takes_a_local_request_elsewhere(endpoint, monkeypatch):
    with ScriptedEndpoint() as other:
        monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "nothing.test")
        with pytest.raises(Ended, match="status 307"):
            ask(endpoint, Reply([], 307, {"Location": f"{other.url}/chat/completions"}))
    assert other.requests == []


@pytest.mark.parametrize(
    ("reply", "reason", "words"),
    [
        (error(401, "bad key"), "bad_key", "refused the key"),
        (error(400, "API key not valid."), "bad_key", "refused the key"),
        (error(400, "Your credit balance is too low"), "no_credit", "no credit"),
        (error(402, "top up"), "no_credit", "no credit"),
        (error(429, "top up", type="insufficient_quota"), "no_credit", "no credit"),
        (error(429, "quota", quotaId="RequestsPerDayPerProject"), "no_credit", "daily quota"),
        (error(404, "what?"), "endpoint_error", "/v1"),
        (error(400, "Use /v1/responses.", param="reasoning_effort"), "endpoint_error", "choose the API `responses`"),
        (Reply([b'[{"error": {"message": "in a list"}}]'], 400), "endpoint_error", "400: in a list"),
        (error(400, "full", type="exceed_context_size_error"), "context_full", "full"),
        (error(400, "The maximum context length is 8"), "context_full", "is 8"),
        (error(400, "prompt is too long"), "context_full", "too long"),
        (Reply([{"error": {"message": "It exceeds the context window"}}]), "context_full", "in the stream"),
        (error(400, "no", code="content_filter"), "policy_block", "no"),
        (error(400, "Input length (9) exceeds the maximum allowed length (8)"), "context_full", "allowed length"),
        (error(400, "the input is longer than the context length"), "context_full", "longer"),
        (error(400, "It was flagged under our usage policy", code="invalid_prompt"), "policy_block", "flagged"),
        (error(400, "input[2]: expected a string", code="invalid_prompt"), "endpoint_error", "expected a string"),
        (error(403, "flagged by moderation"), "endpoint_error", "flagged"),
        (Reply([{"error": {"code": 403, "message": "flagged by moderation"}}]), "endpoint_error", "flagged"),
        (Reply([{"error": {"code": 402, "message": "top up"}}]), "no_credit", "no credit"),
    ],
)
def test_a_permanent_error_ends_the_trial(endpoint, reply, reason, words):
    with pytest.raises(Ended, match=words) as raised:
        ask(endpoint, reply)
    assert (raised.value.reason, len(endpoint.requests)) == (reason, 1)


@pytest.mark.parametrize(
    ("reply", "wait"),
    [
        (error(429, "later", {"Retry-After": "7"}), 7),
        (error(429, "later", {"retry-after-ms": "1500", "Retry-After": "7"}), 1.5),
        (error(429, "later", {"Retry-After": "soon"}), 0),
        (error(429, "input token count per minute", details=[{"retryDelay": "34s"}]), 34),
        (error(408, "slow"), 0),
        (error(500, "could not get the input token count"), 0),
        (error(503, "the moderation service is down, content_filter"), 0),
        (Reply([{"error": {"type": "server_error", "message": "the input token count failed"}}]), 0),
        (Reply([b"<h1>Bad gateway</h1>"], 502), 0),
    ],
)
def test_a_transient_error_is_left_to_the_loop_with_its_retry_after(endpoint, reply, wait):
    with pytest.raises(TransientError) as raised:
        ask(endpoint, reply)
    assert (raised.value.retry_after, len(endpoint.requests)) == (wait, 1)


@pytest.mark.parametrize(
    ("reply", "wait"),
    [
        (Reply([{"error": {"code": "rate_limit_exceeded", "message": "Please try again in 1.5s."}}]), 1.5),
        (Reply([{"type": "error", "code": "rate_limit_exceeded", "message": "Please try again in 250ms."}]), 0.25),
        (Reply([{"type": "response.failed", "response": {"error": {"code": "rate_limit_exceeded"}}}]), 0),
        (Reply([{"error": {"code": 429, "message": "input token count per minute"}}]), 0),
        (error(402, "requests in flight would exceed your credits", {"Retry-After": "3"}), 3),
    ],
)
def test_a_rate_limit_is_known_without_status_429(endpoint, reply, wait):
    with pytest.raises(TransientError) as raised:
        ask(endpoint, reply)
    assert (raised.value.is_rate_limit, raised.value.retry_after) == (True, wait)


def test_retry_after_may_be_a_date(endpoint):
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    with pytest.raises(TransientError) as raised:
        ask(endpoint, error(503, "later", {"Retry-After": date}))
    assert 60 < raised.value.retry_after <= 100


def test_a_server_that_is_down_is_a_transient_error():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        model = model_at(SimpleNamespace(url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1"))
        with pytest.raises(TransientError, match="could not connect"):
            model.reply([PROMPT], print, lambda: None)


def test_a_refused_max_tokens_is_renamed_and_the_record_says_so(endpoint):
    refusal = error(400, "Unsupported parameter: 'max_tokens'.", code="unsupported_parameter")
    turn = ask(endpoint, refusal, say(), max_output_tokens=64)
    body = endpoint.requests[1]["body"]
    assert (body["max_completion_tokens"], "max_tokens" in body) == (64, False)
    assert turn.echo["adapted"] == {"max_tokens": "max_completion_tokens"}


def test_a_refused_temperature_is_not_dropped_in_silence(endpoint):
    with pytest.raises(Ended, match="temperature"):
        ask(endpoint, error(400, "Unsupported value: 'temperature'."), say(), temperature=0)


@pytest.mark.parametrize(
    ("key", "reply", "said"),
    [
        ("sk-0123456789abcdef", Reply([b"." * 70 + b"sk-0123456789abcdef"]), ".[key]"),
        ("sk-0123456789abcdef", error(401, "Incorrect key: sk-0123********cdef."), "Incorrect key: [key]."),
        ("x", error(401, "The key x has expired"), "The key [key] has expired"),
    ],
)
def test_no_part_of_a_key_is_quoted_in_an_error(endpoint, key, reply, said):
    with pytest.raises((Ended, TransientError)) as raised:
        ask(endpoint, reply, key=key)
    assert said in str(raised.value)
