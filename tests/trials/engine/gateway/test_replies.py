"""The replies that the gateway writes, as the providers' own Python packages read them."""

import json

import openai
import pytest

from tests.support import wire
from tests.support.endpoint import Reply, delta, usage
from tests.trials.engine.talking import piece
from trials.engine.gateway.apis import RELAYED_APIS
from trials.engine.gateway.replies.base import Failure

BLOCKS = [
    wire.thinking("Let me see."),
    {"type": "redacted_thinking", "data": "b3BhcXVl"},
    wire.text_block("Looking \N{EYES}."),
    wire.tool_use(command="ls"),
    wire.text_block("And also:"),
    wire.tool_use("Read", file_path="/a"),
]
ITEMS = [wire.reasoning_item("Let me see."), wire.text_item("Looking."), wire.function_call("f", a=1)]
ITEMS += [wire.custom_call("apply_patch", "*** Begin Patch")]


def relay(endpoint, api, chunks):
    """Serve what the gateway makes of these chunks. Returns the part that it passes on before the turn is stored."""
    writer, assembler = RELAYED_APIS[api].reply("model"), RELAYED_APIS[api].request.dialect.assembler(lambda *_: None)
    live = b""
    for chunk in chunks:
        assembler.add(chunk)
        live += writer.encoded(writer.live(chunk))
    turn = assembler.turn(saw_done=True)
    streamed = Reply([live + writer.encoded(writer.rest(turn)) + writer.ending])
    whole = Reply([json.dumps(writer.whole(turn)).encode()], headers={"Content-Type": "application/json"})
    endpoint.respond = lambda body: streamed if body.get("stream") else whole
    return live.decode()


@pytest.fixture
def claude(endpoint):
    import anthropic  # It is slow to import.

    with anthropic.Anthropic(base_url=endpoint.url.removesuffix("/v1"), api_key="unused", max_retries=0) as client:
        yield client


@pytest.fixture
def gpt(endpoint):
    with openai.OpenAI(base_url=endpoint.url, api_key="unused", max_retries=0) as client:
        yield client


ASKED = {"model": "model", "max_tokens": 9, "messages": [{"role": "user", "content": "Go."}]}


def test_anthropics_package_reads_a_relayed_message_as_it_reads_the_original(endpoint, claude):
    def read():
        with claude.messages.stream(**ASKED) as stream:
            return stream.get_final_message()

    endpoint.in_order(original := wire.message(*BLOCKS, read=30, written=7))
    expected = read()
    live = relay(endpoint, "messages", original.chunks)
    assert ("c2lnbmVk" in live, "Look" in live, "tool_use" in live, "also" in live) == (True, True, False, False)
    for relayed in (read(), claude.messages.create(**ASKED)):
        assert [block.to_dict(exclude_none=True) for block in relayed.content] == BLOCKS
        assert (relayed.usage.to_dict(), relayed.stop_reason) == (expected.usage.to_dict(), "tool_use")
        assert (relayed.model, relayed.id == expected.id) == ("model", False)


def test_a_message_that_was_not_streamed_or_that_splits_a_character_is_relayed_whole(endpoint, claude):
    split = wire.message(wire.text_block("Hi \ud83d\udc40 yo"))
    whole = {"type": "message", "content": BLOCKS, "stop_reason": "tool_use"}
    for chunks, blocks in ((split.chunks, [wire.text_block("Hi \N{EYES} yo")]), ([whole], BLOCKS)):
        relay(endpoint, "messages", chunks)
        with claude.messages.stream(**ASKED) as stream:
            assert [block.to_dict(exclude_none=True) for block in stream.get_final_message().content] == blocks


def test_anthropics_package_raises_the_gateways_error_inside_a_stream(endpoint, claude):
    writer = RELAYED_APIS["messages"].reply("model")
    endpoint.in_order(Reply([writer.encoded([writer.error_event(Failure.TRY_AGAIN, "Again.")])]))
    with pytest.raises(Exception, match="overloaded_error"):
        list(claude.messages.create(**ASKED, stream=True))


@pytest.mark.parametrize("kept", [slice(None), slice(-1, None)], ids=["every event", "only the last"])
def test_openais_package_reads_a_relayed_response(endpoint, gpt, kept):
    live = relay(endpoint, "responses", wire.response(*ITEMS).chunks[kept])
    assert ("Let m" in live, "call_id" in live) == (kept.start is None, False)
    with gpt.responses.stream(model="model", input="Go.") as stream:
        events = list(stream)
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert [event.item.id for event in events if event.type == "response.output_item.done"] == [i["id"] for i in ITEMS]
    assert "".join(event.delta for event in events if event.type == "response.output_text.delta") == "Looking."
    whole = gpt.responses.create(model="model", input="Go.")
    assert ([item.to_dict() for item in whole.output], whole.model, whole.usage.total_tokens) == (ITEMS, "model", 110)


@pytest.mark.parametrize("text", [["Look", "ing."], ["Look", [{"type": "text", "text": "ing."}]]])
def test_openais_package_reads_a_relayed_chat_completion(endpoint, gpt, text):
    said = [delta(reasoning_content="Hm."), *(delta(content=each) for each in text)]
    live = relay(endpoint, "chat", [*said, piece('{"command": "ls"}', id="c"), delta("tool_calls"), usage()])
    assert ("Hm." in live, "Look" in live, "command" in live) == (True, True, False)
    with gpt.chat.completions.stream(**ASKED) as stream:
        streamed = stream.get_final_completion()
    for completion in (streamed, gpt.chat.completions.create(**ASKED)):
        message = completion.choices[0].message
        assert (message.role, message.content, message.reasoning_content) == ("assistant", "Looking.", "Hm.")
        assert (message.tool_calls[0].function.arguments, completion.usage.total_tokens) == ('{"command": "ls"}', 110)
