"""The table of formats that can be read. A file is recognised by its content, never by its name."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from trials.exchange.readers import atif, chat, claude_code, codex, inspect_log, openhands, swe
from trials.exchange.readers.conversation.messages import is_message
from trials.exchange.readers.json_stream import JsonStream
from trials.exchange.readers.sample import NO_TURN, Sample, SampleTurn, Unreadable, at
from trials.exchange.readers.unpacking import Archive, check_size, documents_in, gunzipped

MAX_SAMPLES = 100_000
MAX_MESSAGES = 100_000
LARGE_FILE = 8 << 20


class Format(NamedTuple):
    name: str
    recognises: Callable[[object], bool]
    read: Callable[[object], Iterator[Sample]]


# A document is read by the first format that recognises it.
FORMATS = (
    Format("inspect", inspect_log.recognises, inspect_log.read),
    Format("atif", atif.recognises, atif.read),
    Format("swe-agent", swe.recognises, swe.read),
    Format("mini-swe-agent", swe.recognises_mini, swe.read_mini),
    Format("claude-code", claude_code.recognises, claude_code.read),
    Format("codex", codex.recognises, codex.read),
    Format("openhands", openhands.recognises, openhands.read),
    Format("chat", chat.recognises, chat.read),
)
NAMES = "Inspect, ATIF, SWE-agent, mini-swe-agent, Claude Code, Codex, OpenHands, or messages in a list or a row"


def read(content: bytes) -> list[tuple[str, Sample]]:
    """Each sample, with the name of its format. Raises Unreadable."""
    check_size(len(content))
    found: list[tuple[str, Sample]] = []
    for name, sample in _samples(gunzipped(content)):
        if len(found) == MAX_SAMPLES:
            raise Unreadable(f"it has more than the limit of {MAX_SAMPLES:,} samples")
        if len(sample.entries) > MAX_MESSAGES:
            raise Unreadable(f"a sample has more than the limit of {MAX_MESSAGES:,} messages")
        if not any(isinstance(e, SampleTurn) and (e.text.strip() or e.reasoning or e.calls) for e in sample.entries):
            sample.void_cause = sample.void_cause or NO_TURN
        found.append((name, sample))
    return found


def _samples(content: bytes) -> Iterator[tuple[str, Sample]]:
    if content.startswith(b"PK"):
        yield from (("inspect", sample) for sample in inspect_log.read_archive(Archive(content)))
        return
    if len(content) > LARGE_FILE and (streamed := _streamed(content)):
        yield from streamed
        return
    documents = documents_in(content)
    if len(documents) == 1 and isinstance(documents[0], list) and documents[0]:
        documents = documents[0]
    if _is_one_conversation(documents):
        documents = [documents]
    for number, document in enumerate(documents, 1):
        try:
            yield from _samples_of(document)
        except Unreadable as error:
            raise Unreadable(f"record {number:,}: {error}" if len(documents) > 1 else str(error)) from None


def _samples_of(document: object) -> Iterator[tuple[str, Sample]]:
    known = next((candidate for candidate in FORMATS if candidate.recognises(document)), None)
    if known is None:
        raise Unreadable(f"it is JSON, but its format is unknown: it is not {NAMES}")
    return ((known.name, sample) for sample in known.read(document))


def _streamed(content: bytes) -> list[tuple[str, Sample]]:
    """The samples of an Inspect log, or of a file with a record for each sample, parsed one at a time.

    Empty for any other file, and for one with a fault. That is then parsed whole, which names the fault.
    """
    for samples_in in (_of_inspect_log, _of_records):
        with contextlib.suppress(ValueError, RecursionError, Unreadable):
            return list(itertools.islice(samples_in(JsonStream(content)), MAX_SAMPLES + 1))
    return []


def _of_inspect_log(stream: JsonStream) -> Iterator[tuple[str, Sample]]:
    header: dict[object, object] = {}
    yield from (("inspect", sample) for sample in inspect_log.read_stream(stream, header))
    if _is_one_conversation([header]):
        raise ValueError("this is a message, and not a log")


def _of_records(stream: JsonStream) -> Iterator[tuple[str, Sample]]:
    if stream.peek() not in ("[", "{"):
        raise ValueError("this is not JSON")
    for record in stream.items() if stream.peek() == "[" else stream.documents():
        if _is_one_conversation([record]):
            raise ValueError("these records make one sample together")
        yield from _samples_of(record)
    stream.expect_end()


def _is_one_conversation(values: list[object]) -> bool:
    """Whether `values` are the messages, records or events of one sample, as opposed to one sample each."""
    if at(values[0], "messages") is None and (is_message(values[0]) or openhands.is_event(values[0])):
        return True
    return claude_code.recognises(values) or codex.recognises(values)
