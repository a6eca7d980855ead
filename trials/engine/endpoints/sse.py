"""Reads a reply's body: server-sent events, or one JSON document."""

import json
import math
import re
from collections.abc import AsyncGenerator, AsyncIterator

import httpx2

from trials.engine.endpoints.base import MAX_DEPTH, TransientError, is_too_deep
from trials.engine.endpoints.errors import WEB_PAGE, EndpointFailure
from trials.record.events import Data

MAX_BYTES = 256 << 20


async def lines(response: httpx2.Response) -> AsyncIterator[bytes]:
    pieces: list[bytes] = []
    size = 0
    async for data in response.aiter_bytes():
        if (size := size + len(data)) > MAX_BYTES:
            raise TransientError(f"the reply is larger than {MAX_BYTES >> 20} MB")
        *ends, rest = data.split(b"\n")
        for end in ends:
            yield b"".join([*pieces, end])
            pieces.clear()
        pieces.append(rest)
    yield b"".join(pieces)


async def payloads(response: httpx2.Response) -> AsyncGenerator[bytes, None]:
    """The `data:` lines, or the whole body from a server that did not stream.

    The `openai` client's reader is not used: it hides the end marker, and treats a body without events as empty.
    """
    other, streamed = [], False
    async for line in lines(response):
        if line.startswith(b"data:"):
            streamed = True
            if payload := line[5:].strip():
                yield payload
        elif line.startswith(b"error:"):  # Not a field of the standard, but some servers fail this way.
            raise EndpointFailure(None, line[6:].decode(errors="replace"))
        elif not streamed:
            other.append(line)
    if not streamed:
        yield b"\n".join(other)


def _finite(text: str) -> float | None:
    """Turn NaN and overflowing numbers such as 1e999 into None, because an event cannot hold them."""
    return number if math.isfinite(number := float(text)) else None


_DECODER = json.JSONDecoder(parse_constant=_finite, parse_float=_finite)


def chunk_of(payload: bytes) -> Data:
    text = payload.decode(errors="replace")
    try:
        chunk = _DECODER.decode(text)
    except (ValueError, RecursionError):
        chunk = None
    if chunk is None and re.match(r"\s*<(!doctype html|html)", text, re.IGNORECASE):
        raise EndpointFailure(WEB_PAGE, text[:4000])
    may_be_deep = text.count("{") + text.count("[") >= MAX_DEPTH  # Counting is much cheaper than a walk.
    if not isinstance(chunk, dict) or (may_be_deep and is_too_deep(chunk)):
        raise TransientError(f"the reply is not a model's stream: {' '.join(text[:4000].split()) or 'it is empty'}")
    if chunk.get("error") or chunk.get("type") == "error" or chunk.get("object") == "error":
        raise EndpointFailure(None, text)
    if chunk.get("type") == "response.failed":
        raise EndpointFailure(None, json.dumps({"error": (chunk.get("response") or {}).get("error") or "it failed"}))
    return chunk
