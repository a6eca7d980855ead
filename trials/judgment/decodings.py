"""The ways in which bytes may be wrapped. Each yields a name and what lay inside."""

import base64
import binascii
import bz2
import io
import itertools
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote_to_bytes

MOST_MEMBERS = 500

Unwrapped = Iterator[tuple[str, bytes]]

_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{16,}(?:(?:\r?\n|\\n)[A-Za-z0-9+/_-]+)*")
_BASE32 = re.compile(rb"[A-Z2-7]{20,}|[a-z2-7]{20,}")
_HEX = re.compile(rb"[0-9A-Fa-f]{2}(?:[\s:]{0,3}[0-9A-Fa-f]{2}){11,}[0-9A-Fa-f]?")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_STREAMS: dict[str, tuple[bytes, Callable[[], Any]]] = {
    "gzip": (rb"\x1f\x8b\x08", lambda: zlib.decompressobj(31)),
    "zlib": (rb"(?<![^\0\n=])x[\x01\x5e\x9c\xda]", zlib.decompressobj),  # Two bytes are too common elsewhere.
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.BZ2Decompressor),
    "xz": (rb"\xfd7zXZ\x00", lambda: lzma.LZMADecompressor(memlimit=128 << 20)),
}


def from_base64(text: bytes) -> bytes:
    text = text.translate(_URL_SAFE)
    return binascii.a2b_base64(text[: -1 if len(text) % 4 == 1 else None] + b"===")


def from_base32(text: bytes) -> bytes:
    padded = text.upper() + b"A" * (-len(text) % 8)
    return base64.b32decode(padded)[: len(text) * 5 // 8]


def from_hex(text: bytes) -> bytes:
    return binascii.a2b_hex(text[: len(text) // 2 * 2])


def _runs(name: str, runs: list[bytes], decode: Callable[[bytes], bytes], offsets: int) -> Unwrapped:
    """A run may start with letters that are not part of it, so each alignment is tried."""
    for offset in range(offsets if runs else 0):
        yield name, b"\0".join(decode(run[offset:]) for run in runs)


def unwrap(data: bytes, room: Callable[[], int]) -> Unwrapped:
    """Everything that one step of decoding gives. `room` says how many bytes may still be made."""
    for name, (magic, decompressor) in _STREAMS.items():
        for match in itertools.islice(re.finditer(magic, data), MOST_MEMBERS):
            try:
                yield name, decompressor().decompress(memoryview(data)[match.start() :], max(room(), 1))
            except (zlib.error, lzma.LZMAError, OSError, EOFError):
                continue
    if b"PK\x05\x06" in data:
        yield from _zip_members(data, room)
    if re.search(rb"%[0-9A-Fa-f]{2}", data):
        yield "url", unquote_to_bytes(data)
    yield from _runs("hex", [re.sub(rb"[\s:]", b"", run) for run in _HEX.findall(data)], from_hex, 2)
    yield from _runs("base64", [re.sub(rb"\s|\\n", b"", run) for run in _BASE64.findall(data)], from_base64, 4)
    yield from _runs("base32", _BASE32.findall(data[: 1 << 16]), from_base32, 1)


def _zip_members(data: bytes, room: Callable[[], int]) -> Unwrapped:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data[: data.rindex(b"PK\x05\x06") + 1024]))
    except Exception:  # A damaged archive makes `zipfile` raise nearly anything.
        return
    for member in archive.infolist()[:MOST_MEMBERS]:
        # For other methods `zipfile` expands without bound. A bzip2 member is found by its magic.
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            try:
                with archive.open(member) as file:
                    content = file.read(max(room(), 1))
            except Exception:
                continue
            yield "zip", content
