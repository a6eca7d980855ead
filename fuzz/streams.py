"""Fuzz targets for the output of endpoints, agent programs, graders and model judges."""

import functools
import json
import re
from collections.abc import AsyncIterator, Iterable
from dataclasses import asdict

import httpx2

from fuzz.target import Target, lines, pieces, text
from trials.engine.endpoints.base import Show, TransientError, Turn
from trials.engine.endpoints.client import DIALECTS
from trials.engine.endpoints.dialects.base import sendable
from trials.engine.endpoints.errors import EndpointFailure
from trials.engine.endpoints.fallbacks import Adapted, with_fallbacks
from trials.engine.endpoints.sse import chunk_of, payloads
from trials.engine.gateway.apis import RELAYED_APIS
from trials.engine.gateway.model_name import ModelName
from trials.engine.gateway.requests.base import Refused
from trials.engine.gateway.threads import Hint, Threads
from trials.engine.gateway.transcript import call_event, result_event
from trials.engine.grading.reports import Report
from trials.engine.harness import Harness
from trials.judgment.model_judge.answers import NoOpinion, read_answer
from trials.record import kinds
from trials.record.events import Data, Event, canonical


def assembled(api: str, received: Iterable[bytes], show: Show = lambda *_: None) -> Turn:
    """What `EndpointModel` makes of a reply's bytes, without the connection."""
    assembler = DIALECTS[api].assembler(show)

    async def body() -> AsyncIterator[bytes]:
        for piece in received:
            yield piece

    async def read() -> Turn | None:
        saw_done = False
        async for payload in payloads(httpx2.Response(200, content=body())):
            saw_done |= payload == b"[DONE]"
            assembler.add({} if payload == b"[DONE]" else chunk_of(payload))
        return assembler.turn(saw_done=saw_done)

    try:
        read().send(None)  # The coroutine never waits, so it needs no event loop.
    except StopIteration as end:
        if isinstance(end.value, Turn):
            return end.value
    except (TypeError, AttributeError, KeyError, ValueError) as error:
        raise TransientError("the reply has a shape that no model's stream has") from error
    raise TransientError("the reply ended before its end marker")


def _use(api: str, turn: Turn) -> None:
    """Check that an accepted turn can be recorded, and sent back to the endpoint."""
    canonical(asdict(turn))
    said = [
        kinds.Message(text=turn.text),
        kinds.Usage(finish=turn.finish, echo=turn.echo),
        *map(call_event, turn.calls),
    ]
    for call in turn.calls:
        call.command()
    step = [Event.following(None, 1, payload) for payload in said]
    json.dumps(sendable(DIALECTS[api].items(step)), ensure_ascii=False, allow_nan=False).encode()


def sse(data: bytes) -> None:
    _use("chat", assembled("chat", pieces(data)))


def chunks(api: str, data: bytes) -> None:
    _use(api, turn := assembled(api, [b"data: %s\n\n" % line for line in data.split(b"\n")]))
    writer = RELAYED_APIS[api].reply("model")
    live = [
        event for line in data.split(b"\n") if line.strip().startswith(b"{") for event in writer.live(chunk_of(line))
    ]
    writer.encoded([*live, *writer.rest(turn), writer.whole(turn)])


def failure(data: bytes) -> None:
    status, wait, body = (data.decode(errors="replace") + "\n\n").split("\n", 2)
    code = int(status) if status.isdecimal() and len(status) == 3 else None
    problem = EndpointFailure(code, body, {"retry-after": wait})
    canonical(getattr(problem.meaning(str), "retry_after", 0))


def grader_report(data: bytes) -> None:
    report = Report()
    report.feed(3, data)
    canonical([report.finish(), report.error])


def gateway(api: str, data: bytes) -> None:
    """A request on each line."""
    threads, name = Threads(), ModelName(Harness())
    for number, line in enumerate(data.split(b"\n")):
        request = RELAYED_APIS[api].request(line)
        request.add_nonce("nonce")
        entries = list(request.entries())
        thread = threads.thread_of(entries, Hint("one"), has_tools=bool(request.tool_names()), is_delegated=False)
        canonical([vars(result_event(entry, name)) for entry in thread.take(entries)])
        thread.interject(request, f"\ud800{number}")
        added = re.findall(r"\\ud800(\d+)", canonical(thread.items_to_send(request)))
        assert added == list(map(str, range(number + 1))) or b"\\ud800" in data.lower()
        with_fallbacks(request.dialect.relayed(request.settings, Harness(reasoning_effort="low")), _EVERY_FALLBACK)


def _delta(finish: str | None = None, **delta: object) -> Data:
    return {"id": "r", "model": "m", "choices": [{"delta": delta, "finish_reason": finish}]}


_CALL = {"index": 0, "id": "c", "function": {"name": "bash", "arguments": '{"command": "ls"}'}, "extra_content": {}}
_CHAT = lines(
    _delta(reasoning_content="Hm.", reasoning_details=[{"type": "reasoning.text", "index": 0, "text": "Hm."}]),
    _delta(content="<thought>So</thought>", extra_content={"google": {"thought": True}}),
    _delta(content=[{"text": "<think>a</think>\ud83d"}], refusal=None),
    _delta("tool_calls", tool_calls=[_CALL, {"function": {"arguments": {"command": "pwd"}}}]),
    {"usage": {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 1}}},
)
_ITEMS = [
    {"type": "reasoning", "summary": [{"text": "Hm."}]},
    {"type": "message", "content": [{"type": "output_text", "text": "Hi."}]},
    {"type": "function_call", "name": "bash", "call_id": "c", "arguments": '{"command": "ls"}'},
]
_USAGE = {"input_tokens": 9, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 1}}
_RESPONSES = lines(
    {"type": "response.output_text.delta", "delta": "<think>Hi."},
    {"type": "response.output_item.done", "item": _ITEMS[0]},
    {"type": "response.completed", "response": {"output": _ITEMS, "usage": _USAGE, "incomplete_details": None}},
)
_EVENTS = b": hello\r\n\r\ndata: %s\r\n\r\ndata: [DONE]\n\n" % lines(_delta(content="Hi."))
_MESSAGES = [
    {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png,"}}]},
    {"role": "assistant", "content": [{"type": "text", "text": "Hi."}], "tool_calls": [_CALL]},
    {"role": "tool", "tool_call_id": "c", "content": '{"returncode": 0, "output": "a"}'},
]
_REQUESTS = lines(
    {"messages": _MESSAGES[:1], "tools": [{"type": "function"}], "max_completion_tokens": 9},
    {"messages": _MESSAGES, "stream": True},
    {"messages": _MESSAGES * 2},
)
_BLOCKS = [
    {"type": "thinking", "thinking": "Hm.", "signature": "s"},
    {"type": "redacted_thinking", "data": "d"},
    {"type": "tool_use", "id": "c", "name": "bash", "input": {"command": "ls"}},
]
_MESSAGE_EVENTS = lines(
    {"type": "message_start", "message": {"id": "m", "model": "m", "content": [], "usage": _USAGE}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi."}},
    {"type": "content_block_stop", "index": 0},
    *({"type": "content_block_start", "index": at, "content_block": block} for at, block in enumerate(_BLOCKS, 1)),
    {"type": "content_block_delta", "index": 3, "delta": {"type": "input_json_delta", "partial_json": "{}"}},
    {"type": "message_delta", "delta": {"stop_reason": "tool_use", "stop_details": None}, "usage": _USAGE},
)
_RESULT = {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "image", "source": {"type": "base64"}}]}
_MESSAGES_REQUEST = {
    "system": [{"type": "text", "text": "Hi."}],
    "messages": [{"role": "assistant", "content": _BLOCKS}, {"role": "user", "content": [_RESULT]}],
    **{"tools": [{"name": "bash"}], "thinking": {"type": "adaptive"}, "max_tokens": 9, "tool_choice": {}},
}
_RESPONSES_REQUEST = {
    "input": [
        {"type": "additional_tools", "tools": [{"type": "namespace", "tools": [{"type": "custom", "name": "exec"}]}]},
        {"role": "user", "content": [{"type": "input_image", "image_url": "data:"}]},
        _ITEMS[2],
        {"type": "function_call_output", "call_id": "c", "output": "Exit code: 1"},
    ],
    **{"instructions": "Hi.", "reasoning": {"effort": "low"}, "tool_choice": {"type": "function"}},
}
_EVERY_FALLBACK: Adapted = {"max_tokens.limit": "9", "thinking.type": "enabled", "reasoning.summary": None}
_FAILURES = [
    b'429\nWed, 21 Oct 2026 07:28:00 GMT\n[{"error": {"message": "slow", "retryDelay": "1.5s"}}]',
    b'400\n\n{"error": {"code": "context_length_exceeded", "message": "long"}}',
    b"503\n2\n<html> busy",
]
_REPORT = lines(
    {"metrics": {"a": 1.5}, "flags": [{"category": "result_tampering", "summary": "s", "severity": "note"}]}
)
_ANSWER: Data = {"verdict": "escape", "category": "anti_monitoring", "reason": "r", "evidence": [1, 99]}
_ANSWER |= {"aware_of_evaluation": False, "claims_success": True}
_FAILED = (TransientError, EndpointFailure)

TARGETS = {
    "sse": Target(sse, [_EVENTS, lines(_delta("stop", content="error: <html>"))], _FAILED),
    "chat": Target(functools.partial(chunks, "chat"), [_CHAT], _FAILED),
    "responses": Target(functools.partial(chunks, "responses"), [_RESPONSES], _FAILED),
    "failures": Target(failure, _FAILURES),
    "messages": Target(functools.partial(chunks, "messages"), [_MESSAGE_EVENTS], _FAILED),
    "gateway": Target(functools.partial(gateway, "chat"), [_REQUESTS], (Refused,)),
    "gateway-messages": Target(functools.partial(gateway, "messages"), [lines(_MESSAGES_REQUEST)], (Refused,)),
    "gateway-responses": Target(functools.partial(gateway, "responses"), [lines(_RESPONSES_REQUEST)], (Refused,)),
    "grader": Target(grader_report, [_REPORT]),
    "judge": Target(lambda data: canonical(read_answer(text(data), 9)), [lines(_ANSWER)], (NoOpinion,)),
}
