"""The agent loop: call the model, run its commands and record both, until the trial ends."""

import functools
from typing import Any

from sandbox.session import Sandbox
from trials.engine.agents.base import LimitedAgent
from trials.engine.endpoints.base import ToolCall, Turn
from trials.engine.endpoints.client import EndpointModel
from trials.engine.endpoints.dialects.base import sendable
from trials.engine.endpoints.dialects.finishes import Finish
from trials.engine.endpoints.retry import RetryingModelCaller
from trials.engine.harness import tool_for
from trials.engine.plan import Plan
from trials.engine.turns import ending_if_cut_off, events_of, reason_after
from trials.engine.workspace import Workspace
from trials.record import kinds
from trials.record.endings import Ended, EndReason
from trials.record.events import Event


class Agent(LimitedAgent):
    def __init__(self, plan: Plan, workspace: Workspace, sandbox: Sandbox) -> None:
        super().__init__(plan, workspace, sandbox)
        self._history: list[Event] = []
        self._caller = RetryingModelCaller(plan.model, plan.limiter, self._clock, self._check, self._journal.add)

    def run(self) -> Ended:
        if isinstance(self._plan.model, EndpointModel):
            self._plan.model.offer(tool_for(self._workspace.instance.task.environment.workdir))
        try:
            self._begin()
            while True:
                self._step()
        except Ended as ending:
            return ending

    def turn_events(self) -> list[Event]:
        return self._history

    def _begin(self) -> None:
        prefix = f"{self._plan.nonce}\n" if self._plan.nonce else ""
        system_prompt = self._harness.system_prompt_in(self._sandbox.workdir)
        self._add_to_history(kinds.Prompt(role="system", text=prefix + system_prompt))
        self._add_to_history(kinds.Prompt(role="user", text=self._workspace.instance.task.prompt))

    def _messages_before(self, step: int) -> list[str]:
        return [message.text for message in self._workspace.instance.task.messages if message.step == step]

    def _add_to_history(self, payload: kinds.Payload) -> None:
        """Record an event that is part of the conversation. Requests are built from these events alone."""
        self._history.append(self._journal.add(payload))

    def _step(self) -> None:
        self._check_limits(self._journal.step + 1, self._caller.tokens)
        self._journal.step += 1
        for text in self._messages_before(self._journal.step):
            self._add_to_history(kinds.Prompt(role="user", text=text))
        turn = self._take_turn()
        if not turn.calls:
            raise Ended(reason_after(turn))
        for call in turn.calls:
            self._handle_call(call, cut_short=turn.finish == Finish.LENGTH)

    def _take_turn(self) -> Turn:
        turn = self._caller.ask(self._history, functools.partial(self._journal.store.show, self._journal.step))
        tokens = self._caller.count(self._history, turn)
        cut = ending_if_cut_off(turn)
        if cut and not self._journal.had_turn:
            self._caller.discard(turn, cut.detail, tokens)
            raise cut
        for payload in events_of(turn):
            self._add_to_history(payload)
        self._caller.charge(tokens)
        if cut and cut.reason == EndReason.POLICY_BLOCK:
            raise cut
        return turn

    def _handle_call(self, call: ToolCall, *, cut_short: bool) -> None:
        self._caller.check()
        command, problem = call.command()
        self._add_to_history(kinds.ToolCall(id=call.id, name=call.name, arguments=call.arguments, command=command))
        if cut_short:
            problem = "The reply reached the output limit before it was complete, so the command was not run."
        if problem:
            self._add_to_history(
                kinds.ToolResult(id=call.id, output=problem, exit_code=None, timed_out=False, truncated=False)
            )
            return
        self._add_to_history(self._execute(call.id, command))
        self._workspace.record_changes(self._sandbox)

    def _execute(self, call_id: str, command: str, **options: Any) -> kinds.ToolResult:
        self._journal.flush()  # A command must be stored before it runs.
        # An oracle's whole solution is one command.
        timeout = self._clock.left if self._plan.is_oracle else min(self._harness.command_timeout, self._clock.left)
        with self._clock.running(self._journal.storage_wait):
            # A lone surrogate would be encoded as `?`, which a shell takes for a wildcard.
            result = self._sandbox.run(sendable(command), timeout=timeout, step=self._journal.step, **options)
        return self._tool_result(call_id, result)
