"""Gets one whole turn from a model: waits for its endpoint, and tries again within bounds."""

import math
import time
from collections.abc import Callable, Sequence

from trials.engine.endings import Ended, EndReason
from trials.engine.events import Data, Event
from trials.engine.gate import Gate, Tokens
from trials.engine.models.base import Check, Model, Show, TransientError, Turn

RETRY_WAITS = (0.5, 1.0, 2.0, 4.0, 8.0)
RATE_LIMIT_WAITS = (16.0, 32.0)  # Further ones, so that a limit per minute has time to lift.
LONGEST_WAIT = 60.0

_SHOWN_WAIT = 1.0


class Asker:
    """It keeps the clock, because failed tries and waits are not the agent's time."""

    def __init__(
        self, model: Model, gate: Gate, seconds: float, check: Check, note: Callable[[str, Data], object]
    ) -> None:
        self.deadline = time.monotonic() + seconds
        self.tokens = 0
        self._model = model
        self._gate = gate
        self._seconds = seconds
        self._check_outside = check
        self._note = note
        self._characters = self._measured = 0

    def check(self) -> None:
        self._check_outside()
        if time.monotonic() >= self.deadline:
            raise Ended(EndReason.TIME_LIMIT, f"{self._seconds:g} seconds")

    def ask(self, history: Sequence[Event], show: Show) -> Turn:
        left, tries = self.deadline - time.monotonic(), 0

        def admit() -> None:
            if (wait := self._gate.reserve(self._check_outside)) >= _SHOWN_WAIT:
                self._note("throttled", {"wait": math.ceil(wait)})
            self._sleep(wait)
            self.deadline = time.monotonic() + left

        while True:
            try:
                return self._model.reply(history, show, self.check, admit)
            except TransientError as error:
                waits = RETRY_WAITS + (RATE_LIMIT_WAITS if error.is_rate_limit else ())
                if (tries := tries + 1) > len(waits):
                    reason = EndReason.RATE_LIMITED if error.is_rate_limit else EndReason.ENDPOINT_ERROR
                    raise Ended(reason, f"{error} ({tries} tries)") from None
                wait = min(max(waits[tries - 1], error.retry_after), LONGEST_WAIT)
                self._note("retry", {"cause": str(error), "wait": wait})
                self._sleep(wait)

    def count(self, history: Sequence[Event], turn: Turn) -> Tokens:
        """Limits and budgets must hold even where the endpoint counts nothing: then four characters are a token."""
        said = (
            event.data.get(key) or "" for event in history[self._measured :] for key in ("text", "arguments", "output")
        )
        self._characters, self._measured = self._characters + sum(map(len, said)), len(history)
        written = len(turn.reasoning) + len(turn.text) + sum(len(call.arguments) for call in turn.calls)
        prompt, completion = (
            math.ceil(characters / 4) if turn.usage.get(key) is None else turn.usage[key]
            for key, characters in (("prompt_tokens", self._characters), ("completion_tokens", written))
        )
        return Tokens(prompt, min(turn.usage.get("cached_tokens") or 0, prompt), completion)

    def charge(self, tokens: Tokens) -> None:
        self.tokens += tokens.prompt + tokens.completion
        self._gate.charge(tokens, self._check_outside)

    def _sleep(self, seconds: float) -> None:
        resume = time.monotonic() + seconds
        while (left := resume - time.monotonic()) > 0:
            self._check_outside()
            time.sleep(min(left, 0.05))
