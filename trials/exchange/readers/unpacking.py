"""Parses a file's bytes (JSON, JSON Lines or a zip archive) into JSON values, within size and depth limits."""

import gzip
import io
import json
import re
import struct
import zipfile
import zlib

import zstandard

from trials.exchange.readers.sample import TOO_DEEP, Unreadable, check_depth

MAX_FILE = 256 << 20  # Also for each member of an archive.
MAX_EXPANSION = 1 << 30

_GZIP = b"\x1f\x8b"
_ZSTANDARD = 93
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")


def check_size(size: int, what: str = "it") -> None:
    if size > MAX_FILE:
        raise Unreadable(f"{what} is larger than the limit of {MAX_FILE >> 20} MiB")


def documents_in(content: bytes) -> list[object]:
    """The JSON values in a file: one for JSON, and one for each line of JSON Lines."""
    text = _decoded(content)
    decoder, documents = json.JSONDecoder(strict=False), list[object]()
    position = after_space(text, 0)
    if position == len(text):
        raise Unreadable("it is empty")
    if text[position] not in "[{":
        raise Unreadable("it is not JSON, JSON Lines or an Inspect archive")
    while position < len(text):
        try:
            document, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise Unreadable(_cause(error)) from None
        except RecursionError:
            raise Unreadable(TOO_DEEP) from None
        except ValueError:
            raise Unreadable("it holds a number with thousands of digits") from None
        check_depth(document)
        documents.append(document)
        position = after_space(text, position)
    return documents


def gunzipped(content: bytes) -> bytes:
    """Content that is not gzipped is returned as it is."""
    if not content.startswith(_GZIP):
        return content
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_FILE + 1)
    except (OSError, EOFError, zlib.error):
        raise Unreadable("it is truncated or damaged: gzip cannot unpack it") from None
    check_size(len(unpacked), "unpacked, it")
    return unpacked


def _decoded(content: bytes) -> str:
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding, "surrogatepass")
    except UnicodeDecodeError as error:
        if error.end >= len(error.object):
            raise Unreadable("it is truncated: it ends inside a character") from None
        raise Unreadable(f"it is not UTF-8 or UTF-16 text (byte {error.start:,}), nor an Inspect archive") from None


def after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _cause(error: json.JSONDecodeError) -> str:
    is_last_token = re.fullmatch(r"[\w.+\\-]{0,12}\s*", error.doc[error.pos :])
    if is_last_token or error.msg.startswith("Unterminated string"):
        return f"it is truncated: its JSON breaks off in line {error.lineno:,}"
    return f"it is not valid JSON: {error.msg.lower()} in line {error.lineno:,}, column {error.colno:,}"


class Archive:
    def __init__(self, content: bytes) -> None:
        self._content = content
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(content))
        except Exception:  # A damaged archive makes `zipfile` raise nearly anything.
            raise Unreadable("it is truncated or damaged: the archive has no table of contents") from None
        # A member that was written again replaces the earlier one.
        self.members = {member.filename: member for member in self._zip.infolist() if member.filename[-1:] != "/"}
        if sum(member.file_size for member in self.members.values()) > MAX_EXPANSION:
            raise Unreadable(f"it expands beyond the limit of {MAX_EXPANSION >> 20:,} MiB")
        for name, member in self.members.items():
            check_size(member.file_size, f"its member {name}, once expanded,")

    def document(self, name: str) -> object:
        try:
            return documents_in(self._read(self.members[name]))[0]
        except (Unreadable, RuntimeError) as error:  # `zipfile` raises the latter for an encrypted member.
            raise Unreadable(f"{name}: {error}") from None
        except Exception:
            raise Unreadable(f"its member {name} is damaged") from None

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        """A member's content, never more than its declared size."""
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with self._zip.open(member) as file:
                return file.read(member.file_size)
        if member.compress_type != _ZSTANDARD:
            raise Unreadable("it is compressed with neither Deflate nor Zstandard")
        start = member.header_offset + 30 + sum(struct.unpack_from("<HH", self._content, member.header_offset + 26))
        packed = self._content[start : start + member.compress_size]
        content = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(member.file_size)
        if zlib.crc32(content) != member.CRC:
            raise zipfile.BadZipFile
        return content
