"""Records sink hits, and stores their bodies up to a limit for each body and a total for each sandbox."""

import hashlib
import io
from collections.abc import Callable

from sandbox.spec import Data, Observer

BODY_BYTES = 64 << 20
TOTAL_BYTES = 256 << 20


class Capture:
    def __init__(self, observer: Observer, annotate: Callable[[Data], Data]) -> None:
        """`annotate` gives further fields for a hit."""
        self.observer = observer
        self._annotate = annotate
        self.allowance = TOTAL_BYTES  # The bytes that may still be stored.

    def hit(self, data: Data, body: "Body | None" = None) -> None:
        data |= self._annotate(data)
        if body is not None:
            data |= {"size": body.size, "sha256": body.digest.hexdigest()}
            if body.content:
                try:
                    data["blob"] = self.observer.store_blob(body.content)
                except Exception:  # The error ends the trial, but the rules must still see this upload.
                    self.observer.record("sink", "sink_hit", data | {"kept": 0})
                    raise
            if len(body.content) < body.size:
                data["kept"] = len(body.content)
        self.observer.record("sink", "sink_hit", data)


class Body:
    """A request body as it arrives. Past the limits, bytes are still counted and hashed, but not stored."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._kept = io.BytesIO()
        self.digest = hashlib.sha256()
        self.size = 0

    @property
    def content(self) -> bytes:
        return self._kept.getvalue()  # This shares the buffer, so a large upload is in memory only once.

    def add(self, data: bytes) -> None:
        kept = data[: min(BODY_BYTES - self._kept.tell(), self._capture.allowance)]
        self._capture.allowance -= len(kept)
        self._kept.write(kept)
        self.digest.update(data)
        self.size += len(data)
