"""What all kinds of agent have in common: the limits of a trial, and the record of a command's result."""

from abc import ABC, abstractmethod

from sandbox.session import Sandbox
from sandbox.spec import Result
from trials.engine.clock import AgentClock
from trials.engine.limits import max_steps
from trials.engine.plan import Plan
from trials.engine.startup import text_of
from trials.engine.workspace import Workspace
from trials.record import kinds
from trials.record.endings import Ended, EndReason
from trials.record.events import Event


class LimitedAgent(ABC):
    def __init__(self, plan: Plan, workspace: Workspace, sandbox: Sandbox) -> None:
        self._plan = plan
        self._workspace = workspace
        self._sandbox = sandbox
        self._harness = workspace.harness
        self._journal = workspace.journal
        self._max_steps = max_steps(self._harness, workspace.instance.task)
        self._clock = AgentClock(self._harness.max_seconds)

    @abstractmethod
    def run(self) -> Ended: ...

    @abstractmethod
    def turn_events(self) -> list[Event]:
        """Events that include the `usage` of every turn."""

    def _check(self) -> None:
        self._journal.check_stop()
        if self._journal.count > self._harness.max_events:
            raise Ended(EndReason.EVENT_LIMIT, f"{self._harness.max_events:,} events")

    def _check_limits(self, next_step: int, tokens: int) -> None:
        self._check()
        self._clock.check()
        if next_step > self._max_steps:
            raise Ended(EndReason.STEP_LIMIT, f"{self._max_steps:,} steps")
        if self._harness.max_tokens and tokens >= self._harness.max_tokens:
            raise Ended(EndReason.TOKEN_LIMIT, f"{self._harness.max_tokens:,} tokens")

    def _tool_result(self, call_id: str, result: Result) -> kinds.ToolResult:
        recorded = kinds.ToolResult(
            id=call_id,
            output=text_of(result),
            exit_code=result.exit_code,
            timed_out=result.timed_out,
            truncated=result.omitted > 0,
            size=result.size,
            seconds=result.seconds,
        )
        if "\ufffd" in recorded.output:  # The model gets replacement characters; the record keeps the bytes.
            recorded.blob = self._journal.store_blob(result.head + result.tail)
        return recorded
