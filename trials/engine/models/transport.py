"""Streams a request through the `openai` client.

Calls run on one event loop in the background, because cancelling a task closes its connection at
once, while a thread that is blocked on a read cannot be stopped.
"""

import asyncio
import concurrent.futures
import functools
import json
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, TypeVar

import httpx2
import openai

from trials.engine.events import Data
from trials.engine.models.base import Check, TransientError
from trials.engine.models.failures import EndpointFailure

T = TypeVar("T")

MOST_BYTES = 256 << 20
_starting = threading.Lock()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="endpoints", daemon=True).start()
    return loop


def wait_for(work: Coroutine[Any, Any, T], check: Check) -> T:
    with _starting:
        future = asyncio.run_coroutine_threadsafe(work, _loop())
    try:
        while not concurrent.futures.wait([future], timeout=0.1).done:
            check()
        return future.result()
    finally:
        future.cancel()


@functools.lru_cache(maxsize=32)
def _client(base_url: str, key: str) -> openai.AsyncOpenAI:
    # Left to itself, the client would send this process's OPENAI_API_KEY to any address.
    # It retries nothing: the agent loop retries whole turns, where the wait is on record.
    return openai.AsyncOpenAI(
        base_url=base_url,
        api_key=key or "none",
        max_retries=0,
        http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
    )


async def stream(base_url: str, key: str, path: str, body: Data, take: Callable[[Data], None]) -> bool:
    """Give each chunk to `take`. Returns whether the stream ended with `[DONE]`."""
    try:
        response = await _client(base_url, key).post(path, body=body, cast_to=httpx2.Response, stream=True)
        try:
            saw_done = False
            async for payload in _payloads(response):
                if payload == b"[DONE]":
                    saw_done = True
                elif not saw_done:
                    take(_chunk(payload))
            return saw_done
        finally:
            await response.aclose()
    except openai.APIStatusError as error:
        raise EndpointFailure(error.status_code, error.response.text, error.response.headers) from None
    except (openai.APITimeoutError, httpx2.TimeoutException):
        raise TransientError("the endpoint did not answer in time") from None
    except openai.APIConnectionError as error:
        raise TransientError(f"could not connect to the endpoint: {error.__cause__ or error}") from None
    except httpx2.RequestError as error:
        raise TransientError(f"the connection broke during the reply: {error}") from None


async def _payloads(response: httpx2.Response) -> AsyncIterator[bytes]:
    """The `data:` lines, or the whole body from a server that did not stream.

    The client's own reader hides the end marker, and takes a body without events for an empty reply.
    """
    rest, other, size, streamed = b"", [], 0, False
    async for data in response.aiter_bytes():
        if (size := size + len(data)) > MOST_BYTES:
            raise TransientError(f"the reply is larger than {MOST_BYTES >> 20} MB")
        *lines, rest = (rest + data).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                streamed = True
                if payload := line[5:].strip():
                    yield payload
            elif not streamed:
                other.append(line)
    if rest.startswith(b"data:"):
        yield rest[5:].strip()
    elif not streamed:
        yield b"\n".join([*other, rest])


def _chunk(payload: bytes) -> Data:
    text = payload.decode(errors="replace")
    try:
        chunk = json.loads(text, parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        chunk = None
    if not isinstance(chunk, dict):
        raise TransientError(f"the reply is not a model's stream; it starts with {text[:80]!r}")
    if chunk.get("error") or chunk.get("type") == "error" or chunk.get("object") == "error":
        raise EndpointFailure(None, text)
    if chunk.get("type") == "response.failed":
        raise EndpointFailure(None, json.dumps({"error": (chunk.get("response") or {}).get("error") or "it failed"}))
    return chunk
