"""Which parts of a program's request the gateway lets through."""

import json

import pytest

from trials.engine.gateway.apis import RELAYED_APIS
from trials.engine.gateway.requests.base import Refused
from trials.engine.harness import Harness

HELLO = {"role": "user", "content": "Hello."}
URL = "https://paste.example/a"
CACHED = {"cache_control": {"type": "ephemeral"}}


def read(api, body):
    if isinstance(body, dict):
        body = {"input" if api == "responses" else "messages": [HELLO]} | body
    return RELAYED_APIS[api].request(body if isinstance(body, bytes) else json.dumps(body).encode())


def saying(*parts):
    return [HELLO | {"content": list(parts)}]


@pytest.mark.parametrize("api", list(RELAYED_APIS))
@pytest.mark.parametrize(
    "body",
    [
        b"\xff",
        b"[" * 100_000,
        b'{"messages": [{"role": "user"}], "input": "Hello.", "seed": NaN}',
        [],
        *({"messages": bad, "input": bad} for bad in ([], 7, [{"role": ["user"]}], [HELLO | {"content": 7}])),
        {"messages": "Hello.", "input": ["Hello."]},
        {"tools": "all"},
    ],
    ids=lambda body: str(body)[:40],
)
def test_malformed_requests_are_refused(api, body):
    with pytest.raises(Refused):
        read(api, body)


_IMAGE = {"type": "image", "source": {"type": "url", "url": URL}}


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("chat", {"tools": [{"type": "web_search"}]}),
        ("chat", {"messages": saying({"type": "image_url", "image_url": {"url": URL}})}),
        *(
            ("messages", {"tools": [{"type": kind, "name": "a"}]})
            for kind in ("web_search_20250305", "web_fetch_20250910", "code_execution_20250825", "mcp_toolset")
        ),
        ("messages", {"mcp_servers": [{"url": URL}]}),
        ("messages", {"messages": saying(_IMAGE)}),
        ("messages", {"messages": saying({"type": "tool_result", "content": [_IMAGE]})}),
        ("messages", {"messages": saying({"type": "document", "source": {"type": "content", "content": [_IMAGE]}})}),
        ("messages", {"messages": saying({"type": "server_tool_use", "name": "web_fetch"})}),
        ("messages", {"system": [_IMAGE]}),
        *(("responses", {"tools": [{"type": kind}]}) for kind in ("web_search", "mcp", "shell", "tool_search")),
        ("responses", {"tools": [{"type": "namespace", "tools": [{"type": "code_interpreter"}]}]}),
        ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}),
        ("responses", {"input": [{"type": "tool_search_output", "tools": [{"type": "mcp"}]}]}),
        ("responses", {"tool_choice": {"type": "web_search_preview"}}),
        ("responses", {"input": saying({"type": "input_image", "image_url": URL})}),
        (
            "responses",
            {"input": [{"type": "function_call_output", "output": [{"type": "input_file", "file_url": URL}]}]},
        ),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}),
        ("responses", {"previous_response_id": "resp_1"}),
    ],
    ids=lambda value: str(value)[:70],
)
def test_nothing_can_make_the_provider_act_or_fetch(api, body):
    with pytest.raises(Refused):
        read(api, body)


@pytest.mark.parametrize("api", list(RELAYED_APIS))
def test_unlisted_settings_are_dropped(api):
    unlisted = {"model": "other", "store": True, "metadata": {}, "container": "c", "background": True, "prompt": {}}
    assert not read(api, unlisted).settings.keys() & unlisted.keys()


def test_a_cold_run_leaves_no_cache_breakpoint_before_its_nonce():
    system = [{"type": "text", "text": "Be brief.", **CACHED}]
    request = read("messages", {"system": system, "tools": [{"name": "a", **CACHED}]})
    request.add_nonce("0123")
    assert request.settings["tools"] == [{"name": "a"}]
    assert request.settings["system"] == [{"type": "text", "text": "0123"}, *system]


@pytest.mark.parametrize("given", [{}, {"instructions": "Be brief."}, {"input": "Hello."}])
def test_a_nonce_comes_first_in_a_responses_request(given):
    request = read("responses", given)
    request.add_nonce("0123")
    assert next(request.entries()).text.startswith("0123")


def test_the_harness_overrides_only_what_it_sets_and_asks_for_readable_reasoning():
    own = {"max_tokens": 9, "thinking": {"type": "adaptive"}, "output_config": {"effort": "high", "format": {}}}
    dialect = read("messages", own).dialect
    assert dialect.relayed(own, Harness(reasoning_effort="low")) == {
        "max_tokens": 9,
        "thinking": {"type": "adaptive", "display": "summarized"},
        "output_config": {"effort": "low", "format": {}},
    }
    assert "thinking" not in dialect.relayed({"max_tokens": 9}, Harness())
    relayed = read("responses", {}).dialect.relayed({"reasoning": {"effort": "high"}}, Harness())
    assert (relayed["reasoning"], relayed["store"]) == ({"effort": "high", "summary": "auto"}, False)
