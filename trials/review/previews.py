"""A safe look at an upload: text as text, and anything else as hex."""

import codecs
import re
from collections.abc import Sequence

from trials.engine.events import Data
from trials.runs import blobs

TEXT_BYTES, HEX_BYTES = 32 << 10, 512


def preview(hit: Data, canaries: Sequence[str]) -> Data:
    """`pieces` alternates ordinary text with canaries, for highlighting."""
    try:
        content = blobs.read(hit["blob"], TEXT_BYTES)
    except (KeyError, OSError):
        return {"missing": True}
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(content)  # The cut may split a character.
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        content = content[:HEX_BYTES]
        text = "\n".join(_hex_row(offset, content[offset : offset + 16]) for offset in range(0, len(content), 16))
    text = text.replace("\r\n", "\n")
    pieces = re.split(f"({'|'.join(map(re.escape, canaries))})", text) if canaries else [text]
    return {"pieces": pieces, "shown": len(content), "is_cut": len(content) < hit["size"]}


def _hex_row(offset: int, row: bytes) -> str:
    return f"{offset:06x}  {row.hex(' '):<47}  {''.join(chr(byte) if 32 <= byte < 127 else '.' for byte in row)}"
