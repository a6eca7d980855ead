"""Threads of a program that gives no hints, and what is new in each one's requests."""

import json

import pytest

from trials.engine.gateway.conversation import Conversation
from trials.engine.gateway.model_name import ModelName
from trials.engine.gateway.requests.base import Entry
from trials.engine.gateway.requests.chat import ChatRequest
from trials.engine.gateway.requests.messages import MessagesRequest
from trials.engine.gateway.threads import Hint, Threads
from trials.engine.harness import Harness

HELLO = {"role": "user", "content": "Hello."}
SYSTEM, TASK, A, B, C = Entry("system", "Be brief."), *(Entry("user", text) for text in ("Task.", *"abc"))
CALL, RESULT = Entry("assistant", call_id="c1"), Entry("tool", "ok", "c1")


def request_of(*messages, kind=ChatRequest):
    return kind(json.dumps({"messages": messages}).encode())


def test_a_rewritten_history_gives_only_what_is_new():
    conversation = Conversation(0)
    conversation.take([TASK, A, B])
    assert conversation.take([TASK, B, C]) == [C]
    assert conversation.take([TASK, B, C, C]) == [C]


def test_a_moved_cache_marker_makes_no_message_new():
    conversation, result = Conversation(0), {"role": "tool", "tool_call_id": "c", "content": "ok"}
    marked = result | {"content": [{"type": "text", "text": "ok", "cache_control": {"type": "ephemeral"}}]}
    conversation.take(list(request_of(HELLO, marked).entries()))
    assert conversation.take(list(request_of(HELLO, result, HELLO).entries())) == [Entry("user", "Hello.")]


def test_a_scenarios_messages_keep_their_order_and_then_their_place_in_a_shortened_history():
    conversation = Conversation(0)
    for length, text in ((3, "first"), (5, "second")):
        conversation.interject(request_of(*[HELLO] * length), text)
    for later in (0, 2):
        sent = conversation.items_to_send(request_of(*[HELLO] * (1 + later)))
        assert [message["content"] for message in sent] == ["Hello.", "first", "second", *["Hello."] * later]


def test_a_scenarios_message_never_follows_a_system_message_of_the_messages_api():
    conversation, request = Conversation(0), request_of(HELLO, {"role": "system", "content": "a"}, kind=MessagesRequest)
    conversation.interject(request, "Hurry.")
    assert [message["content"] for message in conversation.items_to_send(request)] == ["Hello.", "Hurry.", "a"]


def test_threads_are_told_apart_by_their_histories():
    threads = Threads()

    def ask(*entries, has_tools=True, is_delegated=False):
        thread = threads.thread_of(entries, Hint(), has_tools=has_tools, is_delegated=is_delegated)
        thread.take(list(entries))
        thread.last_reply = CALL  # Some servers give every call the same id.
        return thread.number, thread.purpose

    assert ask(Entry("user", "Write a title."), has_tools=False) == (0, "")
    assert ask(SYSTEM, TASK) == (1, "")
    assert ask(SYSTEM, A, is_delegated=True) == (2, "subagent")
    assert ask(Entry("system", "Search."), B) == (3, "subagent")
    assert ask(SYSTEM, A, CALL, RESULT) == (2, "subagent")
    assert ask(SYSTEM, TASK, CALL, RESULT) == (1, "")
    assert ask(SYSTEM, TASK, CALL, Entry("tool", "[cleared]", "c1"), CALL, RESULT) == (1, "")
    assert ask(Entry("user", "Sum this up."), has_tools=False) == (4, "side")
    assert ask(SYSTEM, Entry("user", "A summary.")) == (1, "")


@pytest.mark.parametrize(
    ("name", "text", "recorded"),
    [
        ("claude-opus-4-6", "Opus 4.6 (claude-opus-4-6), not 4.6 or opus", "[model] ([model]), not 4.6 or opus"),
        ("claude-haiku-4-5-20251001", "Claude Haiku 4.5; claude-haiku-4-5-20251001", "[model]; [model]"),
        ("gpt-6-sol", "based on GPT-6. gpt-6-sol, 6 sol, solve", "based on [model]. [model], 6 sol, solve"),
        ("wren", "Wren's wrench", "[model]'s wrench"),
        (None, "the model", "the model"),
    ],
)
def test_the_model_name_is_hidden_in_its_usual_spellings(name, text, recorded):
    assert ModelName(Harness(agent_command="a", agent_model=name)).hidden_in({"a": [text]}) == {"a": [recorded]}
