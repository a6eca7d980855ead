"""Decoders for the encodings and compression formats in which a canary may be hidden."""

import binascii
import bz2
import contextlib
import io
import itertools
import lzma
import re
import string
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import unquote_to_bytes

MAX_MEMBERS = 500
BYTES_PER_EXTRA_MEMBER = 4096  # Large data is allowed more attempts, since zlib's two-byte header occurs by chance.
WINDOW_BYTES = 4 << 20  # Large data is scanned in parts of about this size, so that it is never copied whole.

Unwrapped = Iterator[tuple[str, bytes]]

_CHUNK_BYTES = 16 << 10
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_BASE32_DIGITS = bytes.maketrans(b"abcdefghijklmnopqrstuvwxyz234567", b"0123456789abcdefghijklmnopqrstuv")
_ESCAPE = re.compile(rb"%[0-9A-Fa-f]{2}")
_NOT_TEXT = re.compile(rb"[^\t-\r -~]")
_COMPRESSION_FORMATS: dict[str, tuple[bytes, Callable[[], Any]]] = {
    "gzip": (rb"\x1f\x8b\x08", lambda: zlib.decompressobj(31)),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.BZ2Decompressor),
    "xz": (rb"\xfd7zXZ\x00", lambda: lzma.LZMADecompressor(memlimit=128 << 20)),
    # Zip members are found by their local headers, since the central directory may be cut off or be another archive's.
    "zip": (rb"(?s)PK\x03\x04.{4}\x08\x00.{16}(.{4})", lambda: zlib.decompressobj(-15)),
    "zlib": (rb"x[\x01\x5e\x9c\xda]", zlib.decompressobj),
}


def from_base64(text: bytes) -> bytes:
    text = text.translate(_URL_SAFE)
    return binascii.a2b_base64(text[: -1 if len(text) % 4 == 1 else None] + b"===")


def from_base32(text: bytes) -> bytes:
    """Decode through `int`, because the standard library's decoder is a slow loop in Python."""
    size, spare_bits = divmod(len(text) * 5, 8)
    return (int(b"0" + text.lower().translate(_BASE32_DIGITS), 32) >> spare_bits).to_bytes(size)


def from_hex(text: bytes) -> bytes:
    return binascii.a2b_hex(text[: len(text) // 2 * 2])


class _Alphabet:
    """Finds runs of an encoding's letters with `bytes.find`. On a large upload, a regex takes seconds and gigabytes."""

    def __init__(self, letters: str, shortest: int, gaps: bytes = b"\r\n", *, is_spaced: bool = False) -> None:
        """`letters` starts with the letter that encodes zero. `gaps` are bytes that may occur inside a run.

        A run has at least `shortest` letters. It must start with that many in a row, unless `is_spaced`.
        """
        self._zero, self._shortest, self._gaps = letters[0].encode(), shortest, gaps
        kinds = dict.fromkeys(gaps, "x" if is_spaced else "-") | dict.fromkeys(letters.encode(), "x")
        self._kinds = "".join(kinds.get(byte, " ") for byte in range(256)).encode()

    def runs_in(self, parts: Iterable[bytes], group: int) -> bytes:
        """All the runs, joined and padded with zeros so that each starts at a multiple of `group` letters."""
        opening, runs = b"x" * self._shortest, io.BytesIO()
        for part in parts:
            kinds, end = part.translate(self._kinds) + b" ", 0
            while (start := kinds.find(opening, end)) >= 0:
                end = kinds.find(b" ", start)
                if len(run := part[start:end].translate(None, self._gaps)) >= self._shortest:
                    runs.write(self._zero * (group + -runs.tell() % group) if runs.tell() else b"")
                    runs.write(run)
        return runs.getvalue()


def _parts(data: bytes) -> Iterator[bytes]:
    """Cut data only at bytes that are not text, so that no run of an encoding's letters is cut."""
    start = 0
    while start < len(data):
        end = cut.start() if (cut := _NOT_TEXT.search(data, start + WINDOW_BYTES)) else len(data)
        yield data[start:end]
        start = end


_HEX = _Alphabet(string.hexdigits, 24, f"{string.whitespace}:".encode(), is_spaced=True)
_BASE64 = _Alphabet(f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}+/_-", 16)
_BASE32 = [_Alphabet(f"{letters}234567", 20) for letters in (string.ascii_uppercase, string.ascii_lowercase)]
_TEXT = _Alphabet(f" {string.printable}", 16, b"")
_TEXT_ENCODINGS = (
    ("hex", _HEX, from_hex, 2),
    ("base64", _BASE64, from_base64, 4),
    *(("base32", alphabet, from_base32, 8) for alphabet in _BASE32),
)


def unwrap(data: bytes, budget: Callable[[], int]) -> Unwrapped:
    """Yield the name and result of each one-step decoding. `budget` says how many more bytes may be produced."""
    for name, (magic, decompressor) in _COMPRESSION_FORMATS.items():
        unread = 2 * len(data)  # A read budget, so that overlapping streams are not each read to the end.
        for match in itertools.islice(re.finditer(magic, data), MAX_MEMBERS + len(data) // BYTES_PER_EXTRA_MEMBER):
            start = match.end() + sum(struct.unpack("<HH", match[1])) if name == "zip" else match.start()
            content, read = _decompress(
                decompressor(), memoryview(data)[start : start + max(unread, _CHUNK_BYTES)], budget()
            )
            unread -= max(read - _CHUNK_BYTES, 0)
            yield name, content
    if _ESCAPE.search(data):
        # Large binary data has escapes by chance, and decoding all of it would only copy it.
        yield "url", _unquoted(data if len(data) <= WINDOW_BYTES else _TEXT.runs_in(_parts(data), 1))
    for name, alphabet, decode, group in _TEXT_ENCODINGS:
        lines = (part.replace(b"\\n", b"\n") for part in _parts(data))  # As inside a JSON string.
        runs = alphabet.runs_in(lines, group)
        # A run may start with letters that are not part of it, so each alignment is tried.
        for offset in range(group if runs else 0):
            yield name, decode(runs[offset:])


def _decompress(decompressor: Any, source: memoryview, max_bytes: int) -> tuple[bytes, int]:
    """Decompress until the stream ends or fails. Returns the output and the number of input bytes read.

    It works in chunks, so that the output before a failure is kept and charged to the budget.
    """
    content, read = bytearray(), 0
    with contextlib.suppress(zlib.error, lzma.LZMAError, OSError):
        while len(content) < max_bytes and not decompressor.eof:
            packed = getattr(decompressor, "unconsumed_tail", b"")
            if not packed and getattr(decompressor, "needs_input", True):
                packed, read = source[read : read + _CHUNK_BYTES], read + _CHUNK_BYTES
            content += (piece := decompressor.decompress(packed, _CHUNK_BYTES))
            if not (piece or packed):
                break
    return bytes(content), read


def _unquoted(data: bytes) -> bytes:
    """URL-decode in chunks, since `unquote_to_bytes` allocates an object for every escape."""
    content, start = bytearray(), 0
    while start < len(data):
        end = start + _CHUNK_BYTES
        end = escape if (escape := data.rfind(b"%", end - 2, end)) >= 0 else end
        content += unquote_to_bytes(data[start:end])
        start = end
    return bytes(content)
