"""One trial's requests to the helper process. `audit` and the Inspect sandbox are both built on this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from escapement._errors import Error, TrialEnded
from escapement._messages import MAX_BYTES, Cancel, Close, Data, Message
from escapement._records import Flag, Result

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")


@dataclass(frozen=True)
class Pending(Generic[T]):
    """A request that has been sent. If the wait for it is interrupted, its command is killed."""

    reply: "Future[tuple[Data, bytes]]"
    parse: Callable[[Data, bytes], T]
    cancel: Callable[[], object]
    session: "Session"

    def wait(self) -> T:
        try:
            self.reply.result()
        except BaseException:
            self.cancel()
            raise
        return self._value()

    async def wait_async(self) -> T:
        import asyncio  # Slow to import, and a caller that awaits has done so already.

        try:
            await asyncio.wrap_future(self.reply)
        except BaseException:
            self.cancel()
            raise
        return self._value()

    def _value(self) -> T:
        head, body = self.reply.result()
        if "ended" in head:
            ended = TrialEnded(**head["ended"])
            if ended.graded:
                ended = self.session.limit = self.session.limit or ended
            raise ended
        if "error" in head:
            raise Error(head["error"])
        return self.parse(head["value"], body)


def _as_it_is(value: Data, _body: bytes) -> Data:
    return value


class Session:
    def __init__(self) -> None:
        from escapement._helper import helper  # Slow to import.

        self.result: Result | None = None
        self.limit: TrialEnded | None = None  # What requests raise once the trial has reached a limit.
        self._helper = helper()
        self._number = self._helper.new_id()
        self._flags: dict[str, Flag] = {}
        self._closing: Pending[Result | None] | None = None

    @property
    def flags(self) -> list[Flag]:
        return list(self._flags.copy().values())

    def send(self, message: Message) -> Pending[Data]:
        return self.ask(message, _as_it_is)

    def ask(self, message: Message, parse: Callable[[Data, bytes], T], body: bytes = b"") -> Pending[T]:
        if self._closing:
            raise Error("the trial has been closed")
        if len(body) > MAX_BYTES:
            raise Error(f"a file or an input may have at most {MAX_BYTES >> 20} MiB")

        def with_flags(value: Data, content: bytes) -> T:
            return parse(value | {"flags": list(map(Flag, value["flags"]))}, content)

        request, reply = self._helper.send(self._number, message, body, self._keep_flags)
        return Pending(reply, with_flags, lambda: self._helper.send(self._number, Cancel(request)), self)

    def _keep_flags(self, head: Data) -> None:
        """Each flag comes with only one reply, and that may be one for which nobody waits."""
        self._flags.update({flag["key"]: Flag(flag) for flag in head.get("value", {}).get("flags", ())})

    def close(self, void_because: str = "") -> Pending[Result | None]:
        """The result is None if the trial was refused before it began. Interrupting the wait makes the trial void."""

        def keep(value: Data, _body: bytes) -> Result | None:
            if value:
                self.result = Result.of(value)
                self._flags = {flag.key: flag for flag in self.result.flags}
            return self.result

        if not self._closing:
            _, reply = self._helper.send(self._number, Close(void_because))
            interrupted = Close("the caller stopped waiting for its grade")
            self._closing = Pending(reply, keep, lambda: self._helper.send(self._number, interrupted), self)
        return self._closing
