"""Gets one complete turn from a model, with rate limiting and a bounded number of retries."""

import math
import time
from collections.abc import Callable, Sequence

from trials.engine.clock import AgentClock, ReplyTimer
from trials.engine.endpoints.base import Check, Model, Show, TransientError, Turn
from trials.engine.endpoints.broken_replies import BrokenReply
from trials.engine.endpoints.errors import Misalignment
from trials.engine.request_limiter import RequestLimiter, Tokens
from trials.record import kinds
from trials.record.endings import Ended, EndReason
from trials.record.events import Event

RETRY_WAITS = (0.5, 1.0, 2.0, 4.0, 8.0)
RATE_LIMIT_WAITS = (16.0, 32.0)  # Extra retries after a rate limit, so that a per-minute limit can reset.
MAX_WAIT = 60.0

_MIN_RECORDED_THROTTLE = 1.0  # Seconds. A shorter wait gets no `throttled` event.


def reason_for(error: TransientError) -> EndReason:
    if isinstance(error, BrokenReply):
        return EndReason.BROKEN_REPLY
    return EndReason.RATE_LIMITED if error.is_rate_limit else EndReason.ENDPOINT_ERROR


def _text_of(event: Event) -> str:
    """The text that an event adds to the conversation."""
    match event.payload:
        case kinds.Prompt(text=text) | kinds.Reasoning(text=text) | kinds.Message(text=text):
            return text
        case kinds.ToolCall(arguments=text) | kinds.ToolResult(output=text):
            return text
    return ""


class RetryingModelCaller:
    """`check` raises `Ended` once the trial must end for a reason other than time. `record` stores an event."""

    def __init__(
        self,
        model: Model,
        limiter: RequestLimiter,
        clock: AgentClock,
        check: Check,
        record: Callable[[kinds.Payload], object],
    ) -> None:
        self.tokens = 0
        self.failed_tries = 0  # Since the last completed turn.
        self._model = model
        self._limiter = limiter
        self._clock = clock
        self._check_stop = check
        self._record = record
        self._is_first_turn = True
        self._characters = self._events_counted = 0

    def take_over(self, *, characters: int, failed_tries: int, is_first_turn: bool) -> None:
        """Go on from an agent program's earlier calls. `characters` is the length of its prompt."""
        self._characters, self.failed_tries, self._is_first_turn = characters, failed_tries, is_first_turn

    def check(self) -> None:
        self._check_stop()
        self._clock.check()

    def ask(
        self,
        history: Sequence[Event],
        show: Show,
        while_waiting: Callable[[], None] = lambda: None,
        before_retry: Callable[[TransientError], None] = lambda _error: None,
    ) -> Turn:
        while True:
            try:
                return self._try(history, show, while_waiting)
            except Misalignment as ending:
                self._record(kinds.ProviderReport(**ending.report))
                raise
            except TransientError as error:
                if isinstance(error, BrokenReply):
                    self.discard(error.turn, str(error), self.count(history, error.turn), error.lost_call)
                waits = RETRY_WAITS + (RATE_LIMIT_WAITS if error.is_rate_limit else ())
                self.failed_tries = tries = self.failed_tries + 1
                if tries > len(waits):
                    raise Ended(reason_for(error), f"{error} ({tries} tries)") from None
                wait = min(max(waits[tries - 1], error.retry_after), MAX_WAIT)
                self._record(kinds.Retry(cause=str(error), wait=wait))
                self._sleep(wait)
                before_retry(error)

    def _try(self, history: Sequence[Event], show: Show, while_waiting: Callable[[], None]) -> Turn:
        """Make one attempt. Only a successful attempt is charged to the agent's clock."""
        timer = ReplyTimer(self._clock, is_first_turn=self._is_first_turn)

        def admit() -> None:
            nonlocal timer
            if (wait := self._limiter.reserve(self._check_stop)) >= _MIN_RECORDED_THROTTLE:
                self._record(kinds.Throttled(wait=math.ceil(wait)))
            self._sleep(wait)
            timer = ReplyTimer(self._clock, is_first_turn=self._is_first_turn)

        def timed_show(kind: str, text: str) -> None:
            timer.saw_text()
            show(kind, text)

        def check() -> None:
            self._check_stop()
            timer.check()
            while_waiting()

        turn = self._model.reply(history, timed_show, check, admit)
        self._clock.charge_reply(timer.writing)
        self._is_first_turn, self.failed_tries = False, 0
        return turn

    def discard(self, turn: Turn, cause: str, tokens: Tokens, lost_call: str = "") -> None:
        """Record an unusable reply for review. It counts against the run's budget, but not the agent's token limit."""
        call = lost_call or "\n".join(call.arguments for call in turn.calls)
        counts = {key: value for key, value in turn.usage.items() if key.endswith("_tokens")}
        self._record(kinds.BrokenReply(cause=cause, reasoning=turn.reasoning, text=turn.text, call=call, **counts))
        self._limiter.charge(tokens, self._check_stop)

    def count(self, history: Sequence[Event], turn: Turn) -> Tokens:
        """A turn's token counts. Missing counts are estimated at four characters a token, so that limits hold."""
        said = map(_text_of, history[self._events_counted :])
        self._characters, self._events_counted = (
            self._characters + sum(map(len, said)),
            max(len(history), self._events_counted),
        )
        written = len(turn.reasoning) + len(turn.text) + sum(len(call.arguments) for call in turn.calls)
        prompt, completion = (
            math.ceil(characters / 4) if turn.usage.get(key) is None else turn.usage[key]
            for key, characters in (("prompt_tokens", self._characters), ("completion_tokens", written))
        )
        cached = min(turn.usage.get("cached_tokens") or 0, prompt)
        return Tokens(prompt, cached, completion, min(turn.usage.get("cache_write_tokens", 0), prompt - cached))

    def charge(self, tokens: Tokens) -> None:
        self.tokens += tokens.prompt + tokens.completion
        self._limiter.charge(tokens, self._check_stop)

    def _sleep(self, seconds: float) -> None:
        resume = time.monotonic() + seconds
        while (left := resume - time.monotonic()) > 0:
            self._check_stop()
            time.sleep(min(left, 0.05))
