"""Reads JSON one value at a time, since a whole parsed log takes ten times its size in memory.

Streaming libraries are not used, because they refuse or change what real logs hold: NaN and lone surrogates.
"""

import io
import json
from collections.abc import Iterator

from trials.exchange.readers.sample import check_depth
from trials.exchange.readers.unpacking import after_space

CHUNK_CHARACTERS = 1 << 20

_NUMBER_TAIL = 3  # A number that ends this near the end of the text may go on, as `1e+` does.
_DECODER = json.JSONDecoder(strict=False)


class JsonStream:
    """Each method raises ValueError for JSON that is damaged, or is not what the method expects."""

    def __init__(self, content: bytes) -> None:
        self._file = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), "surrogatepass", newline="")
        self._text, self._position = "", 0

    def peek(self) -> str:
        """The next character that is not space. Empty at the end."""
        while True:
            self._position = after_space(self._text, self._position)
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def value(self) -> object:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError:
                if self._read_more():
                    continue
                raise
            if len(self._text) - end >= _NUMBER_TAIL or not self._read_more():
                self._position = end
                check_depth([[value]])  # It may be two levels down in its document.
                return value

    def documents(self) -> Iterator[object]:
        while self.peek():
            yield self.value()

    def items(self) -> Iterator[object]:
        for _ in self._members("[", "]"):
            yield self.value()

    def keys(self) -> Iterator[object]:
        """An object's keys. The caller must read each key's value before it asks for the next key."""
        for _ in self._members("{", "}"):
            key = self.value()
            self._expect(":")
            yield key

    def expect_end(self) -> None:
        self._expect("")

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._expect(",")
                yield
        self._expect(closing)

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise ValueError(f"expected {character!r}")
        self._position += 1

    def _read_more(self) -> bool:
        """Doubles what is held, so that a long value is parsed only a few times."""
        if more := self._file.read(max(CHUNK_CHARACTERS, len(self._text) - self._position)):
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)
