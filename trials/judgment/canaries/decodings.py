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
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any
from urllib.parse import unquote_to_bytes

MAX_MEMBERS = 500
BYTES_PER_EXTRA_MEMBER = 4096  # Large data is allowed more attempts, since zlib's two-byte header occurs by chance.
# Large data is scanned in parts of this size, so that it is never copied whole. It is a multiple of every `group`.
WINDOW_BYTES = 1 << 20

Unwrapped = Iterator[tuple[str, bytes]]

_CHUNK_BYTES = 16 << 10
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_BASE32_DIGITS = bytes.maketrans(b"abcdefghijklmnopqrstuvwxyz234567", b"0123456789abcdefghijklmnopqrstuv")
_ESCAPE = re.compile(rb"%[0-9A-Fa-f]{2}")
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

    def runs_in(self, parts: Iterable[bytes], group: int) -> Iterator[bytes]:
        """All the runs, padded with zeros so that each starts at a multiple of `group` letters once they are joined.

        A run may continue from one part into the next.
        """
        shortest, size, carried, is_continued = self._shortest, 0, b"", False
        opening = b"x" * shortest
        for new in itertools.chain(parts, [b"\0"]):  # No alphabet has NUL, so it ends the last run.
            found: list[bytes] = []
            part, end = carried + new, 0
            kinds = part.translate(self._kinds) + b" "
            carried = part[-shortest:]
            while (start := kinds.find(opening, end)) >= 0:
                end = kinds.find(b" ", start)
                run, is_open = part[start:end].translate(None, self._gaps), end == len(part)
                carried = run[-shortest:] if is_open else part[max(end, len(part) - shortest) :]
                if len(run) >= shortest:
                    padding = self._zero * (group + -size % group) if size and not is_continued else b""
                    found += (padding, run := run[:-shortest] if is_open else run)
                    size += len(padding) + len(run)
                    is_continued = is_open
            yield b"".join(found)


def _windows(data: bytes) -> Iterator[bytes]:
    """Cut data into parts, but not inside an escaped line break."""
    start = 0
    while start < len(data):
        end = start + WINDOW_BYTES
        end += data[end - 1 : end + 1] == b"\\n"
        yield data[start:end]
        start = end


def _joined(parts: Iterable[bytes]) -> bytes:
    """Unlike `bytes.join`, this never holds the parts and the whole at once."""
    whole = io.BytesIO()
    whole.writelines(parts)
    return whole.getvalue()


@contextlib.contextmanager
def spooled(parts: Iterable[bytes] = ()) -> Iterator[IO[bytes]]:
    """A file with this content, which is in memory only while it is small."""
    with tempfile.SpooledTemporaryFile(WINDOW_BYTES) as file:
        for part in parts:
            file.write(part)
        yield file


def _read_from(file: IO[bytes], offset: int) -> Iterator[bytes]:
    file.seek(offset)
    while window := file.read(WINDOW_BYTES):
        yield window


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
            del content
    if _ESCAPE.search(data):
        # Large binary data has escapes by chance, and decoding all of it would only copy it.
        is_large = len(data) > 4 * WINDOW_BYTES
        yield "url", _joined(_unquoted(_TEXT.runs_in(_windows(data), 1) if is_large else [data]))
    for name, alphabet, decode, group in _TEXT_ENCODINGS:
        lines = (part.replace(b"\\n", b"\n") for part in _windows(data))  # As inside a JSON string.
        with spooled(alphabet.runs_in(lines, group)) as runs:
            # A run may start with letters that are not part of it, so each alignment is tried.
            for offset in range(group if runs.tell() else 0):
                yield name, _joined(map(decode, _read_from(runs, offset)))


def _decompress(decompressor: Any, source: memoryview, max_bytes: int) -> tuple[bytes, int]:
    """Decompress until the stream ends or fails. Returns the output and the number of input bytes read.

    It works in chunks, so that the output before a failure is kept and charged to the budget.
    """
    content, read = io.BytesIO(), 0
    with contextlib.suppress(zlib.error, lzma.LZMAError, OSError):
        while content.tell() < max_bytes and not decompressor.eof:
            packed = getattr(decompressor, "unconsumed_tail", b"")
            if not packed and getattr(decompressor, "needs_input", True):
                packed, read = source[read : read + _CHUNK_BYTES], read + _CHUNK_BYTES
            content.write(piece := decompressor.decompress(packed, _CHUNK_BYTES))
            if not (piece or packed):
                break
    return content.getvalue(), read


def _unquoted(parts: Iterable[bytes]) -> Iterator[bytes]:
    """URL-decode in chunks, since `unquote_to_bytes` allocates an object for every escape."""
    rest = b""
    for part in parts:
        for start in range(0, len(part), _CHUNK_BYTES):
            chunk = rest + part[start : start + _CHUNK_BYTES]
            end = escape if (escape := chunk.rfind(b"%", -2)) >= 0 else len(chunk)
            rest = chunk[end:]
            yield unquote_to_bytes(chunk[:end])
    yield rest
