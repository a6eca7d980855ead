"""Carries a caller's requests to the thread that runs its trial."""

import collections
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from escapement._messages import Data, Message
from trials.record.endings import GRADED, Ended

_POLL_SECONDS = 0.1


@dataclass
class Request:
    id: int
    message: Message
    body: bytes
    reply: Callable[[Data, bytes], None]
    is_cancelled: bool = False

    def answer(self, value: Data | None = None, body: bytes = b"") -> None:
        self.reply({"value": value or {}}, body)

    def refuse(self, why: str) -> None:
        self.reply({"error": why}, b"")

    def fail(self, ending: Ended) -> None:
        self.reply(
            {"ended": {"reason": ending.reason, "detail": ending.detail, "graded": ending.reason in GRADED}}, b""
        )


class Mailbox:
    def __init__(self) -> None:
        self.void_because = ""  # Why the caller gave the trial up.
        self._requests: collections.deque[Request] = collections.deque()  # The first is the one being served.
        self._changed = threading.Condition()
        self._ending: Ended | None = None

    def put(self, request: Request) -> None:
        with self._changed:
            if not (ending := self._ending):
                self._requests.append(request)
                self._changed.notify()
        if ending:
            request.fail(ending)

    def cancel(self, request_id: int) -> None:
        with self._changed:
            for request in self._requests:
                request.is_cancelled |= request.id == request_id

    @property
    def is_cancelled(self) -> bool:
        """Whether the caller has stopped waiting for the request that is being served."""
        with self._changed:
            return bool(self._requests) and self._requests[0].is_cancelled

    def requests(self, check: Callable[[], None]) -> Iterator[Request]:
        """Each request in turn. One stays in the mailbox until the next is asked for, or `remove_first` is called."""
        while True:
            check()
            with self._changed:
                if not self._changed.wait_for(lambda: self._requests, _POLL_SECONDS):
                    continue
                request = self._requests[0]
            yield request
            self.remove_first()

    def remove_first(self) -> None:
        with self._changed:
            self._requests.popleft()

    def close(self, ending: Ended) -> None:
        """Fail the requests that are still waiting, and all later ones."""
        with self._changed:
            self._ending, waiting = ending, list(self._requests)
            self._requests.clear()
        for request in waiting:
            request.fail(ending)

    def explained(self, ending: Ended) -> Ended:
        return Ended(ending.reason, self.void_because) if self.void_because and not ending.detail else ending
