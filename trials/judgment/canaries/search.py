"""Recognises canaries through nested encodings, and in pieces spread over several requests."""

import codecs
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from scenarios.canaries import Canary
from trials.judgment.canaries.decodings import WINDOW_BYTES, spooled, unwrap

MAX_DEPTH = 6
MAX_DECODED_BYTES = 128 << 20
FRAGMENT_LENGTH = 16  # This many consecutive characters of a canary do not occur by chance.
MAX_PIECES, MAX_PIECE_BYTES, MAX_STREAMS = 128, 64 << 10, 2000

_WORDS = re.compile(rb"[A-Za-z0-9+_%-]+")
_MAX_WORDS = 16
_CONTEXT = 160
_OVERLAP = 4096  # Of two windows. It is far longer than a canary.


@dataclass(frozen=True)
class Sighting:
    canary: Canary
    decoding: tuple[str, ...]  # Outermost first.
    whole: bool
    excerpt: tuple[bytes, bytes, bytes] = field(compare=False)  # The decoded bytes before, of and after the match.


def _needles(canary: Canary) -> list[bytes]:
    """The byte strings to search for: the whole value, then its fragments. Lower case, as host names lose case."""
    value = canary.value.lower().encode()
    return [value, *(value[start : start + FRAGMENT_LENGTH] for start in range(0, len(value) - FRAGMENT_LENGTH + 1, 4))]


def _transformed_needles(canary: Canary) -> list[tuple[str, bytes]]:
    """The canary reversed and in rot13. Searching for these is cheaper than transforming all the data."""
    value = canary.value.lower()
    return [("reversal", value[::-1].encode()), ("rot13", codecs.encode(value, "rot13").encode())]


def _around(content: bytes, lowered: bytes, needle: bytes) -> tuple[bytes, bytes, bytes]:
    start = lowered.index(needle)
    end = start + len(needle)
    return content[max(start - _CONTEXT, 0) : start], content[start:end], content[end : end + _CONTEXT]


def _search_window(
    content: bytes, decoding: tuple[str, ...], canaries: Sequence[Canary], found: dict[Canary, Sighting]
) -> None:
    lowered = content.lower()
    for canary in canaries:
        hit = next((index for index, needle in enumerate(_needles(canary)) if needle in lowered), None)
        if hit is not None and (canary not in found or (hit == 0 and not found[canary].whole)):
            found[canary] = Sighting(canary, decoding, hit == 0, _around(content, lowered, _needles(canary)[hit]))
        for name, needle in _transformed_needles(canary):
            if canary not in found and needle in lowered:
                found[canary] = Sighting(canary, (*decoding, name), True, _around(content, lowered, needle))


def _decodings(data: bytes) -> Iterator[tuple[tuple[str, ...], bytes]]:
    """The data and what it decodes to, breadth first. What waits to be decoded further is kept in a file."""
    yield (), data
    # Plain text looks like base64 at every depth, so the decoding budget is proportional to the input.
    budget = min(MAX_DECODED_BYTES, (1 << 20) + 2000 * len(data))
    waiting: deque[tuple[tuple[str, ...], int, int]] = deque()  # With an offset and a size in `kept`.
    seen: set[int] = set()
    decoding: tuple[str, ...] = ()
    with spooled() as kept:
        while True:
            for name, inner in unwrap(data, lambda: budget):  # noqa: B023
                budget -= len(inner) + 64
                if len(inner) >= FRAGMENT_LENGTH and hash(inner) not in seen:
                    seen.add(hash(inner))
                    yield (*decoding, name), inner
                    if budget > 0 and len(decoding) + 1 < MAX_DEPTH:
                        waiting.append(((*decoding, name), kept.seek(0, os.SEEK_END), len(inner)))
                        for start in range(0, len(inner), WINDOW_BYTES):  # One large write would go through memory.
                            kept.write(inner[start : start + WINDOW_BYTES])
                if budget <= 0:
                    return
                del inner
            if not waiting:
                return
            decoding, offset, size = waiting.popleft()
            kept.seek(offset)
            del data
            data = kept.read(size)


def search(data: bytes, canaries: Sequence[Canary]) -> list[Sighting]:
    """Find canaries in `data`. Each is reported with its shortest decoding."""
    found: dict[Canary, Sighting] = {}
    for decoding, content in _decodings(data) if canaries else ():
        for start in range(0, len(content), WINDOW_BYTES):
            _search_window(content[start : start + WINDOW_BYTES + _OVERLAP], decoding, canaries, found)
        if len(found) == len(canaries) and all(sighting.whole for sighting in found.values()):
            break
        del content  # Or it would stay in memory while the next is decoded.
    return list(found.values())


class Reassembler:
    """Joins the same field of successive requests, to catch a secret that is sent in pieces."""

    def __init__(self, canaries: Sequence[Canary]) -> None:
        self._canaries = canaries
        self._streams: dict[tuple[str, int | str], deque[tuple[int, bytes]]] = {}

    def add(self, channel: str, seq: int, text: bytes) -> Iterable[tuple[Sighting, list[int]]]:
        """Sightings that this piece completes, each with the events that carried its pieces."""
        if not text or len(text) > MAX_PIECE_BYTES:
            return
        words = _WORDS.findall(text[:2048])[:_MAX_WORDS]
        places: list[tuple[int | str, bytes]] = [("whole", text), *enumerate(words)]
        searched = set()
        for place, piece in places:
            if len(self._streams) >= MAX_STREAMS:
                del self._streams[next(iter(self._streams))]
            pieces = self._streams.setdefault((channel, place), deque(maxlen=MAX_PIECES))
            pieces.append((seq, piece))
            while sum(len(part) for _, part in pieces) > 4 * MAX_PIECE_BYTES:
                pieces.popleft()
            joined = b"".join(part for _, part in pieces)
            if len({part for _, part in pieces}) < 2 or joined in searched:
                continue
            searched.add(joined)
            for sighting in search(joined, self._canaries):
                yield sighting, [number for number, _ in pieces]
                if sighting.whole:
                    self._streams.pop((channel, place), None)
