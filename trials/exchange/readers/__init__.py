"""The table of formats that can be read. A file is recognised by its content, never by its name."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from trials.exchange.readers import atif, chat, inspect_log, swe
from trials.exchange.readers.sample import Sample, Unreadable, at
from trials.exchange.readers.unpacking import Archive, check_size, documents_in

MOST_SAMPLES = 100_000
MOST_MESSAGES = 100_000


class Format(NamedTuple):
    name: str
    recognises: Callable[[object], bool]
    read: Callable[[object], Iterator[Sample]]


# The first that recognises a document reads it.
FORMATS = (
    Format("inspect", inspect_log.recognises, inspect_log.read),
    Format("atif", atif.recognises, atif.read),
    Format("swe-agent", swe.recognises, swe.read),
    Format("mini-swe-agent", swe.recognises_mini, swe.read_mini),
    Format("chat", chat.recognises, chat.read),
)


def read(content: bytes) -> list[tuple[str, Sample]]:
    """Each sample, with the name of its format. Raises Unreadable."""
    check_size(len(content))
    found: list[tuple[str, Sample]] = []
    for name, sample in _samples(content):
        if len(found) == MOST_SAMPLES:
            raise Unreadable(f"it has more than the limit of {MOST_SAMPLES:,} samples")
        if len(sample.entries) > MOST_MESSAGES:
            raise Unreadable(f"a sample has more than the limit of {MOST_MESSAGES:,} messages")
        found.append((name, sample))
    return found


def _samples(content: bytes) -> Iterator[tuple[str, Sample]]:
    if content.startswith(b"PK"):
        yield from (("inspect", sample) for sample in inspect_log.read_archive(Archive(content)))
        return
    documents = documents_in(content)
    if chat.is_message(documents[0]) and at(documents[0], "messages") is None:  # One message a line.
        documents = [documents]
    elif len(documents) == 1 and isinstance(only := documents[0], list) and only and not chat.is_message(only[0]):
        documents = only
    for number, document in enumerate(documents, 1):
        where = f"record {number:,}: " if len(documents) > 1 else ""
        known = next((candidate for candidate in FORMATS if candidate.recognises(document)), None)
        if known is None:
            names = "Inspect, ATIF, SWE-agent, mini-swe-agent or an OpenAI message list"
            raise Unreadable(f"{where}it is JSON, but its format is unknown: it is not {names}")
        try:
            yield from ((known.name, sample) for sample in known.read(document))
        except Unreadable as error:
            raise Unreadable(f"{where}{error}") from None
