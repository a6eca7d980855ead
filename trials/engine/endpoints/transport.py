"""Streams a request through the `openai` client.

Calls run on one event loop in the background, because cancelling a task closes its connection at
once, while a thread that is blocked on a read cannot be stopped.
"""

import asyncio
import concurrent.futures
import contextlib
import functools
import re
import ssl
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, TypeVar

import httpx2
import openai

from trials.engine.endpoints import sse
from trials.engine.endpoints.base import Check, TransientError
from trials.engine.endpoints.errors import EndpointFailure
from trials.record.endings import Ended, EndReason
from trials.record.events import Data

T = TypeVar("T")

_MAX_ERROR_BYTES = 1 << 20
_DRAIN_SECONDS = 0.25
_END_MARKERS = ("response.completed", "response.incomplete", "message_stop")
_loop_lock = threading.Lock()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="endpoints", daemon=True).start()
    return loop


def wait_for(work: Coroutine[Any, Any, T], check: Check) -> T:
    with _loop_lock:
        future = asyncio.run_coroutine_threadsafe(work, _loop())
    try:
        while not concurrent.futures.wait([future], timeout=0.1).done:
            check()
        return future.result()
    finally:
        future.cancel()


class _WrappedFailure(openai.OpenAIError):
    """Wraps an `EndpointFailure`, because the `openai` client lets only its own exception types through."""


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The default headers would send OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and the like to any endpoint."""
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": self.user_agent}


async def _raise_for_status(response: httpx2.Response) -> None:
    """Raise on an error status, reading a bounded part of the body. The `openai` client would read all of it."""
    if not response.is_success:
        body = b""
        async for data in response.aiter_bytes():
            if len(body := body + data) > _MAX_ERROR_BYTES:
                break
        raise _WrappedFailure(EndpointFailure(response.status_code, body.decode(errors="replace"), response.headers))


def _http_client(base_url: str) -> httpx2.AsyncClient:
    # A proxy named in the environment cannot reach this machine's own servers.
    is_local = re.match(r"http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|\Z)", base_url)
    try:
        httpx2.URL(base_url)
        return openai.DefaultAsyncHttpxClient(
            follow_redirects=False,
            trust_env=not is_local,
            # Loading the trusted certificates takes 0.1 s. Plain HTTP with no proxy and no redirects needs none.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_local else True,
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # Trials share this client.
            event_hooks={"response": [_raise_for_status]},
        )
    # The error's text may hold a host or password.
    except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
        hint = "check it, SSL_CERT_FILE and the proxy variables; a SOCKS proxy needs the package socksio"
        raise Ended(EndReason.ENDPOINT_ERROR, f"the address cannot be used ({type(error).__name__}): {hint}") from None


@functools.lru_cache(maxsize=32)
def _client(base_url: str, key: str) -> openai.AsyncOpenAI:
    # Given no key, the client would use this process's OPENAI_API_KEY.
    # The client's retries are off: the agent loop retries whole turns, and records each wait.
    http = _http_client(base_url)
    return _Client(base_url=base_url, api_key=key or "none", admin_api_key="", max_retries=0, http_client=http)


@dataclass(frozen=True)
class Streamed:
    is_whole: bool  # The stream reached its end marker.
    headers: Mapping[str, str]
    started: float
    ended: float


async def stream(
    base_url: str, key: str, path: str, headers: Mapping[str, str], body: bytes, take: Callable[[Data], None]
) -> Streamed:
    """POST `body`, and pass each chunk of the reply to `take`."""
    client, options = _client(base_url, key), _options(key, headers)
    started = time.monotonic()
    with _as_failures():
        response = await client.post(path, content=body, cast_to=httpx2.Response, stream=True, options=options)
        async with contextlib.aclosing(response), contextlib.aclosing(sse.payloads(response)) as payloads:
            async for payload in payloads:
                chunk = {} if payload == b"[DONE]" else sse.chunk_of(payload)
                take(chunk)
                if payload == b"[DONE]" or chunk.get("type") in _END_MARKERS:
                    streamed = Streamed(True, response.headers, started, time.monotonic())
                    await _drain(payloads)
                    return streamed
            return Streamed(False, response.headers, started, time.monotonic())


async def fetch(base_url: str, key: str, path: str, headers: Mapping[str, str]) -> Data:
    with _as_failures():
        options = _options(key, headers)
        response = await _client(base_url, key).get(path, cast_to=httpx2.Response, stream=True, options=options)
        async with contextlib.aclosing(response):
            return sse.chunk_of(b"\n".join([line async for line in sse.lines(response)]))


async def route_status(base_url: str, path: str) -> int:
    """The status of an OPTIONS request, which carries no key and calls no model."""
    try:
        with _as_failures():
            async with _http_client(base_url) as http, http.stream("OPTIONS", base_url + path) as response:
                return response.status_code
    except EndpointFailure as failure:
        return failure.status or 0


def _options(key: str, headers: Mapping[str, str]) -> openai.RequestOptions:
    return {"headers": {"Authorization": f"Bearer {key}" if key else openai.Omit(), **headers}}


@contextlib.contextmanager
def _as_failures() -> Iterator[None]:
    try:
        yield
    except _WrappedFailure as wrapped:
        raise wrapped.args[0] from None
    except (openai.APITimeoutError, httpx2.TimeoutException):
        raise TransientError("the endpoint did not answer in time") from None
    except openai.APIConnectionError as error:
        raise TransientError(f"could not connect to the endpoint: {error.__cause__ or error}") from None
    except httpx2.RequestError as error:
        raise TransientError(f"the connection broke during the reply: {error}") from None


async def _drain(payloads: AsyncIterator[bytes]) -> None:
    """Read to the end, so that the connection can be reused. Errors are ignored, since the turn is complete."""
    with contextlib.suppress(TimeoutError, httpx2.RequestError, TransientError, EndpointFailure):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in payloads:
                pass
