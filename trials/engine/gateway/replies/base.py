"""What the three APIs' replies have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from enum import Enum, auto

from trials.engine.endpoints.base import Turn
from trials.engine.endpoints.dialects.base import sendable
from trials.record.events import Data


class Failure(Enum):
    """The errors that a program is told apart, because it handles each in its own way."""

    INVALID = auto()
    CONTEXT_FULL = auto()
    TRY_AGAIN = auto()


class ReplyWriter(ABC):
    """Writes one reply anew, so that none of the endpoint's headers, names or reply ids reach the sandbox.

    Text and reasoning pass as they come. From the first tool call on, everything waits until the turn is stored, and is
    then written from the stored turn.
    """

    ending = b""  # What follows the last event of a complete stream.

    def __init__(self, model: str) -> None:
        self._model = model
        self._is_holding = False

    def live(self, chunk: Data) -> list[Data]:
        """The events that may pass now, for a chunk of the endpoint's stream."""
        self._is_holding |= sendable(chunk) != chunk  # Half of a character cannot be sent by itself.
        try:
            return [] if self._is_holding else self._passed(chunk)
        except (TypeError, AttributeError, LookupError):  # The assembler decides whether the reply is usable.
            self._is_holding = True
            return []

    @abstractmethod
    def _passed(self, chunk: Data) -> list[Data]:
        """As `live`. It sets `_is_holding` at the first chunk that must wait."""

    @abstractmethod
    def rest(self, turn: Turn) -> Iterable[Data]:
        """The events that complete the stream."""

    @abstractmethod
    def whole(self, turn: Turn) -> Data:
        """The reply for a program that did not ask for a stream."""

    def error(self, failure: Failure, message: str) -> Data:
        """The body of an error."""
        kind = "server_error" if failure == Failure.TRY_AGAIN else "invalid_request_error"
        code = "context_length_exceeded" if failure == Failure.CONTEXT_FULL else kind
        if failure == Failure.CONTEXT_FULL:  # Clients look for these words.
            message = f"The request exceeds this model's maximum context length ({message})"
        return {"error": {"message": message, "type": kind, "code": code}}

    def error_event(self, failure: Failure, message: str) -> Data:
        return self.error(failure, message)

    def is_stream_error(self, failure: Failure) -> bool:
        """Whether this API gives the error inside a stream even if nothing has been sent yet."""
        return False

    def encoded(self, events: Iterable[Data]) -> bytes:
        return "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(sendable(event))}\n\n"
            for event in events
        ).encode()
