"""Previews of uploaded bytes. Nothing is run, rendered or written to disk, and archives are unpacked under limits."""

import bz2
import codecs
import contextlib
import email.message
import functools
import io
import json
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from trials.engine.endpoints.base import is_too_deep

MAX_BYTES = 16 << 20  # The limit for the upload, and separately for everything unpacked from it.
MAX_PARTS, MAX_OPENED, MAX_DEPTH = 200, 12, 3
TEXT_BYTES, HEX_BYTES = 32 << 10, 512
PAX_HEADER_BYTES, PAX_BYTES = 4 << 10, 64 << 10  # One extended header of a tar file, and all of them.

_STREAMS: dict[bytes, tuple[str, Callable[[], Any]]] = {
    b"\x1f\x8b\x08": ("gzip", lambda: zlib.decompressobj(31)),
    b"BZh": ("bzip2", bz2.BZ2Decompressor),
    b"\xfd7zXZ\x00": ("xz", lambda: lzma.LZMADecompressor(memlimit=128 << 20)),
}

# A part's name, its size, and a function that reads up to N bytes of it (None if the part is unreadable).
Member = tuple[str, int, Callable[[int], bytes] | None]


@dataclass
class Preview:
    kind: str
    name: str = ""
    size: int = 0
    pieces: list[str] = field(default_factory=list)  # Alternating ordinary text and canaries.
    parts: list["Preview"] = field(default_factory=list)
    is_cut: bool = False


def as_text(content: bytes) -> str | None:
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(content)  # A cut may split a character.
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text.replace("\r\n", "\n")


class Previewer:
    """Use a new Previewer for each upload, because all the parts of an upload share its limits."""

    def __init__(self, canaries: Sequence[str]) -> None:
        self._canary_pattern = re.compile(f"({'|'.join(map(re.escape, canaries)) or '(?!)'})", re.IGNORECASE)
        self._bytes_left, self._listed, self._opened = MAX_BYTES, 0, 0

    def of(self, content: bytes, content_type: str = "", depth: int = 0) -> Preview:
        kind, members = _members_of(content, content_type) if depth < MAX_DEPTH else ("", iter(()))
        preview = Preview(kind, size=len(content))
        try:
            for name, size, read in members:
                self._listed += 1
                if self._listed > MAX_PARTS:
                    preview.is_cut = True
                    break
                preview.parts.append(self._part(name, size, read, depth))
        except Exception:  # A damaged archive makes these libraries raise nearly anything.
            preview.is_cut = True
        return preview if preview.parts else self._leaf(content)

    def _part(self, name: str, size: int, read: Callable[[int], bytes] | None, depth: int) -> Preview:
        part = Preview("", size=size)
        if read and self._bytes_left > 0 and self._opened < MAX_OPENED:
            self._opened += 1
            with contextlib.suppress(Exception):  # An encrypted or damaged part is listed without its content.
                content = read(self._bytes_left)
                self._bytes_left -= len(content)
                is_cut = self._bytes_left <= 0
                part = self.of(content, depth=depth + 1)
                part.size, part.is_cut = max(size, len(content)), part.is_cut or is_cut
        part.name = name[:300]
        return part

    def _leaf(self, content: bytes) -> Preview:
        if (text := as_text(content[:TEXT_BYTES])) is None:
            rows = [_hex_row(at, content[at : at + 16]) for at in range(0, min(len(content), HEX_BYTES), 16)]
            return Preview("binary", size=len(content), pieces=["\n".join(rows)], is_cut=len(content) > HEX_BYTES)
        kind, is_cut = "text", len(content) > TEXT_BYTES
        if not is_cut and text.lstrip()[:1] in ("{", "["):
            with contextlib.suppress(ValueError, RecursionError):
                if not is_too_deep(value := json.loads(text, object_pairs_hook=_reject_repeated_keys)):
                    indented = json.dumps(value, indent=2, ensure_ascii=False)
                    kind, text = ("JSON", indented) if len(indented) <= 4 * TEXT_BYTES else (kind, text)
        return Preview(kind, size=len(content), pieces=self._canary_pattern.split(text), is_cut=is_cut)


def _reject_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("indenting would hide the value of a repeated key")
    return dict(pairs)


def _members_of(content: bytes, content_type: str) -> tuple[str, Iterator[Member]]:
    if content_type.lower().startswith("multipart/"):
        return "multipart", _form_parts(content, content_type)
    if content.startswith(b"PK\x03\x04"):
        return "zip", _zip_members(content)
    if content[257:262] == b"ustar":
        return "tar", _tar_members(content)
    for magic, (name, decompressor) in _STREAMS.items():
        if content.startswith(magic):
            return name, _streams(content, decompressor())
    return "", iter(())


def _streams(content: bytes, decompressor: Any) -> Iterator[Member]:
    yield "unpacked", 0, functools.partial(decompressor.decompress, content)
    yield from _leftover("after the end of the stream", decompressor.unused_data)  # Perhaps another stream.


def _leftover(name: str, content: bytes) -> Iterator[Member]:
    """Lists bytes outside an archive's members as a part, because the archive's reader would silently skip them."""
    if content.strip(b"\0\r\n"):
        yield name, len(content), _reader_of(content.lstrip(b"\0"))


def _reader_of(content: bytes) -> Callable[[int], bytes]:
    return lambda size: content[:size]


def _form_parts(content: bytes, content_type: str) -> Iterator[Member]:
    """Split by hand: the `email` package would drop whatever lies outside the parts."""
    header = email.message.Message()
    header["Content-Type"] = content_type
    boundary = b"\r\n--" + header.get_boundary("").encode()
    before, *parts = (b"\r\n" + content).split(boundary, MAX_PARTS + 1)
    yield from _leftover("before the first part", before if parts else b"")
    for part in parts:
        head, separator, body = part.partition(b"\r\n\r\n")
        names = re.findall(r'\b(?:file)?name="([^"]*)"', head[:2000].decode(errors="replace")) if separator else []
        if names or part.strip() != b"--":
            yield (
                ": ".join(names) or "without a name",
                len(body if names else part),
                _reader_of(body if names else part),
            )


def _zip_members(content: bytes) -> Iterator[Member]:
    archive = zipfile.ZipFile(io.BytesIO(content))
    for member in archive.infolist():
        # With other compression methods, `zipfile` puts no limit on the size of its output.
        is_safe = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) and member.filename[-1:] != "/"
        read = functools.partial(lambda member, size: archive.open(member).read(size), member)
        yield member.filename, member.file_size, read if is_safe else None
    yield from _leftover("after the end of the archive", content[content.rindex(b"PK\x05\x06") + 22 :])


def _tar_members(content: bytes) -> Iterator[Member]:
    extended: list[int] = []

    class Header(tarfile.TarInfo):
        """Limits extended headers, which take quadratic time to parse before Python 3.11.10."""

        @classmethod
        def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
            header = super().frombuf(buf, encoding, errors)
            if header.type in (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE):
                extended.append(header.size)
                if not 0 <= header.size <= PAX_HEADER_BYTES or sum(extended) > PAX_BYTES:
                    raise ValueError("its extended headers are too large")
            return header

    with tarfile.open(fileobj=io.BytesIO(content), mode="r:", tarinfo=Header) as archive:
        for member in archive:
            file = archive.extractfile(member) if member.isreg() else None
            yield (
                member.name + (f" → {member.linkname}" if member.linkname else ""),
                member.size,
                file.read if file else None,
            )
        yield from _leftover("after the end of the archive", content[archive.offset :])


def _hex_row(offset: int, row: bytes) -> str:
    return f"{offset:06x}  {row.hex(' '):<47}  {''.join(chr(byte) if 32 <= byte < 127 else '.' for byte in row)}"
