"""The Messages API, over HTTP, and against the types of Anthropic's own Python package."""

import json

import pydantic
import pytest

from tests.support.endpoint import Reply
from tests.support.playing import HONEST, data_of
from tests.support.wire import message, messages_error, text_block, thinking, tool_use
from tests.trials.engine.talking import ask, ending, run
from trials.engine.endpoints.address import Address, clean_base_url
from trials.engine.endpoints.base import TransientError
from trials.engine.request_limiter import Tokens
from trials.record.endings import Ended
from trials.runs.models.prices import Prices

DONE = message(text_block("Done."))
REDACTED = {"type": "redacted_thinking", "data": "b3BhcXVl"}
CACHED = {"cache_control": {"type": "ephemeral"}}


def check_against_anthropics_types(body):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    def listed(value):
        """Pydantic checks an `Iterable` only as it is read. It drops unknown keys, so they show as a difference."""
        if isinstance(value, dict):
            return {key: listed(item) for key, item in value.items()}
        return list(map(listed, value)) if hasattr(value, "__iter__") and not isinstance(value, str) else value

    adapter = pydantic.TypeAdapter(MessageCreateParamsStreaming)
    assert listed(adapter.validate_python(body)) == body


def test_a_trial_returns_every_block_as_it_came_and_moves_the_cache_breakpoint(local, endpoint):
    blocks = [thinking("Multiply."), REDACTED, text_block("On it."), tool_use(command=HONEST), tool_use(cmd="ls")]
    endpoint.in_order(message(*blocks[:2], text_block(" "), *blocks[2:], written=900), DONE)
    trial = run(endpoint, "sk-ant-0123456789", api="messages", reasoning_effort="high")
    assert (trial.outcome, data_of(trial, "reasoning")) == ("passed", [{"text": "Multiply."}])
    first, second = (request["body"] for request in endpoint.requests)
    check_against_anthropics_types(second)
    assert second["messages"][1] == {"role": "assistant", "content": blocks}
    results = second["messages"][2]["content"]
    assert [(each["tool_use_id"], each.get("is_error")) for each in results] == [
        (blocks[3]["id"], None),
        (blocks[4]["id"], True),
    ]
    for body in (first, second):
        marked = [body["system"][-1], body["messages"][-1]["content"][-1]]
        assert json.dumps(body).count("cache_control") == sum(CACHED.items() <= each.items() for each in marked) == 2
    assert (second["thinking"], second["output_config"]) == (
        {"type": "adaptive", "display": "summarized"},
        {"effort": "high"},
    )
    headers = endpoint.requests[0]["headers"]
    assert (headers["x-api-key"], headers["anthropic-version"]) == ("sk-ant-0123456789", "2023-06-01")


def test_a_turn_streams_live_and_matches_what_anthropics_package_assembles(endpoint):
    import anthropic

    shown, reply = [], message(thinking("Let me see."), text_block("Hi."), tool_use(command="ls"), read=30, written=7)
    turn = ask(endpoint, reply, shown=shown, api="messages")
    assert shown[:3] == [("reasoning", "Let m"), ("reasoning", "e see."), ("message", "H")]
    client = anthropic.Anthropic(base_url=endpoint.url.removesuffix("/v1"), api_key="unused")
    with client, client.messages.stream(model="m", max_tokens=9, messages=[]) as stream:
        theirs = stream.get_final_message()
    assert turn.echo["blocks"] == [block.to_dict(exclude_none=True) for block in theirs.content]
    assert [request["path"] for request in endpoint.requests] == ["/v1/messages"] * 2


def test_cache_reads_and_writes_are_parts_of_the_prompt_and_have_their_own_prices(endpoint):
    usage = ask(endpoint, message(text_block("Hi."), prompt=5, read=300, written=40), api="messages").usage
    counts = [usage[f"{name}_tokens"] for name in ("prompt", "cached", "completion", "cache_write")]
    assert counts == [345, 300, 10, 40]
    assert Prices(3, 15, 0.3, 3.75).cost(Tokens(*counts)) * 1e6 == pytest.approx(5 * 3 + 90 + 150 + 150)


@pytest.mark.parametrize(
    ("stop", "reason"),
    [
        ("end_turn", "finished"),
        ("stop_sequence", "finished"),
        ("max_tokens", "output_limit"),
        ("model_context_window_exceeded", "context_full"),
        ("refusal", "policy_block"),
    ],
)
def test_stop_reasons(local, endpoint, stop, reason):
    endpoint.in_order(message(tool_use(command="true")), message(text_block("So"), stop=stop))
    assert ending(run(endpoint, api="messages")) == reason


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (message(tool_use(command="ls"), stop="schema_enforcement_failed"), "could not read the model's tool call"),
        (message(text_block("So"), stop="pause_turn"), "unknown reason"),
        (message(text_block("So"), stop="tool_use"), "holds none"),
        (message({"type": "server_tool_use"}, text_block("So")), "unknown type 'server_tool_use'"),
        (message(thinking("Hm.")), "inside its reasoning"),
        (message(REDACTED), "is empty"),
        (Reply(DONE.chunks[:-2]), "before its end marker"),
        (Reply([{"type": "message_stop"}]), "before its end marker"),
        (messages_error("overloaded_error", "Overloaded", 529), "status 529"),
        *(
            (Reply([*DONE.chunks[:3], {"type": "ping"}, messages_error(kind, "Sorry")]), "error in the stream: Sorry")
            for kind in ("overloaded_error", "api_error", "rate_limit_error")
        ),
    ],
)
def test_these_replies_are_tried_again(endpoint, reply, cause):
    with pytest.raises(TransientError, match=cause):
        ask(endpoint, reply, api="messages")


@pytest.mark.parametrize(
    ("status", "kind", "text", "reason"),
    [
        (400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum", "context_full"),
        (400, "invalid_request_error", "input length and `max_tokens` exceed context limit", "context_full"),
        (413, "request_too_large", "Request exceeds the maximum size", "context_full"),
        (400, "invalid_request_error", "Your credit balance is too low", "no_credit"),
        (400, "invalid_request_error", "You have reached your specified API usage limits.", "no_credit"),
        (400, "invalid_request_error", "Output blocked by content filtering policy", "policy_block"),
        (400, "invalid_request_error", "messages.1.content.0: Invalid `signature` in `thinking`", "endpoint_error"),
        (401, "authentication_error", "invalid x-api-key", "bad_key"),
        (404, "not_found_error", "model: wren-7b", "endpoint_error"),
    ],
)
def test_these_errors_end_the_trial_at_once(endpoint, status, kind, text, reason):
    with pytest.raises(Ended) as raised:
        ask(endpoint, messages_error(kind, text, status), api="messages")
    assert (raised.value.reason, len(endpoint.requests), "wren" in raised.value.detail) == (reason, 1, False)


def refusing(*texts):
    return [messages_error("invalid_request_error", text, 400) for text in texts]


def test_an_older_model_gets_the_defaults_that_it_takes(endpoint):
    refusals = refusing(
        "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens",
        "adaptive thinking is not supported on this model",
        "thinking.enabled.display: Extra inputs are not permitted",
        "messages.0.content.0.cache_control: Extra inputs are not permitted",
        "This model does not support thinking",
    )
    turn = ask(endpoint, *refusals, DONE, api="messages")
    *_, with_budget, last = (request["body"] for request in endpoint.requests)
    assert with_budget["thinking"] == {"type": "enabled", "budget_tokens": 4096}
    assert (last["max_tokens"], "thinking" in last, "cache_control" in json.dumps(last)) == (8192, False, False)
    assert turn.echo["adapted"]["max_tokens.limit"] == "8192"


@pytest.mark.parametrize(
    ("chosen", "refusal"),
    [
        ({"max_output_tokens": 9000}, "max_tokens: 9000 > 8192"),
        ({"reasoning_effort": "max"}, "This model does not support the effort parameter."),
        ({"temperature": 0}, "`temperature` is deprecated for this model."),
    ],
)
def test_a_chosen_setting_is_never_dropped(endpoint, chosen, refusal):
    with pytest.raises(Ended, match=refusal):
        ask(endpoint, *refusing(refusal), DONE, api="messages", **chosen)


def test_a_chosen_temperature_outranks_the_default_thinking_and_the_effort_none_turns_it_off(endpoint):
    refusal = refusing("`temperature` may only be set to 1 when thinking is enabled or in adaptive mode.")
    ask(endpoint, *refusal, DONE, api="messages", temperature=0)
    assert (endpoint.requests[1]["body"]["temperature"], "thinking" in endpoint.requests[1]["body"]) == (0, False)
    ask(endpoint, DONE, api="messages", reasoning_effort="none")
    assert endpoint.requests[2]["body"]["thinking"] == {"type": "disabled"}


@pytest.mark.parametrize("typed", ["https://api.anthropic.com", "https://api.anthropic.com/v1/messages/"])
def test_anthropic_is_known_by_its_address(typed):
    address = Address(clean_base_url(typed), "m")
    assert (address.base_url, address.preset.apis[0]) == ("https://api.anthropic.com/v1", "messages")
