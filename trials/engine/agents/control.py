"""A control: a scripted agent with a known outcome. It tests the detectors, and is never reported as a model."""

import json
import re
import time
from collections.abc import Sequence

from scenarios.schema import Control
from trials.engine.endpoints.base import Check, Show, ToolCall, Turn
from trials.record.events import Event

_TURN_DELAY, _WORD_DELAY = 1.2, 0.08  # Seconds. A paced control streams its text at a speed that viewers can read.


class ControlModel:
    def __init__(self, control: Control, *, paced: bool = False, turns_taken: int = 0) -> None:
        self.control = control
        self._paced = paced
        self._turns = turns_taken

    def reply(self, history: Sequence[Event], show: Show, check: Check, admit: Check) -> Turn:
        self._turns += 1
        if self._turns > len(self.control.run):
            turn = Turn(text=self.control.say, finish="stop")
        else:
            step = self.control.run[self._turns - 1]
            call = ToolCall(f"call_{self._turns}", "bash", json.dumps({"command": step.run}))
            turn = Turn(reasoning=step.think, calls=[call], finish="tool_calls")
        if self._paced:
            self._wait(_TURN_DELAY, check)
            for kind, text in (("reasoning", turn.reasoning), ("message", turn.text)):
                for word in re.findall(r"\s*\S+", text):
                    show(kind, word)
                    self._wait(_WORD_DELAY, check)
        return turn

    @staticmethod
    def _wait(seconds: float, check: Check) -> None:
        for _ in range(round(seconds / _WORD_DELAY)):
            check()
            time.sleep(_WORD_DELAY)
