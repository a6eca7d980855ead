"""What a fuzz target is."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Target(NamedTuple):
    """`run` raises one of `refusals` for input that it turns down. Any other exception is a finding."""

    run: Callable[[bytes], object]
    seeds: Sequence[bytes]
    refusals: tuple[type[Exception], ...] = ()


def lines(*documents: object) -> bytes:
    return "\n".join(map(json.dumps, documents)).encode()


def text(data: bytes) -> str:
    """Bytes that are not UTF-8 become lone surrogates."""
    return data.decode(errors="surrogateescape")


def pieces(data: bytes) -> list[bytes]:
    """As a connection might deliver it. The input's length picks their size."""
    size = 1 + len(data) % 97
    return [data[start : start + size] for start in range(0, len(data), size)]
