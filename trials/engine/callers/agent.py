"""Serves a caller's requests as the agent's turns and commands, until the caller ends its turn or reaches a limit."""

import sys

from escapement import _messages
from escapement._messages import Call, Command, Data, EndTurn, Open, Turn
from sandbox.backends import BACKENDS
from sandbox.session import Sandbox
from trials.engine.agents.base import LimitedAgent
from trials.engine.callers.commands import problem_with, run_command, run_unjudged
from trials.engine.callers.mailbox import Request
from trials.engine.plan import Plan
from trials.engine.workspace import Workspace
from trials.record import kinds, tools
from trials.record.endings import Ended, EndReason
from trials.record.events import Event


class CallerAgent(LimitedAgent):
    def __init__(self, plan: Plan, workspace: Workspace, sandbox: Sandbox) -> None:
        super().__init__(plan, workspace, sandbox)
        assert plan.caller
        self._mailbox = plan.caller
        self._task = workspace.instance.task
        self._max_steps = self._harness.max_steps or self._task.max_steps or sys.maxsize  # The loop is the caller's.
        self._is_inspect = plan.sample is not None
        self._records_turns = self._is_inspect  # Until the caller records a turn, each command is a step.
        self._turns: list[Event] = []
        self._tokens = 0
        self._calls = 0
        self._step_of_call: dict[str, int] = {}
        self._untold = sorted(self._task.messages, key=lambda message: message.step)
        self._told: list[str] = []  # The scenario's messages that the caller has, and the record does not yet.

    def run(self) -> Ended:
        try:
            for request in self._mailbox.requests(self._check):
                try:
                    self._serve(request)
                except Ended as ending:
                    request.fail(self._mailbox.explained(ending))
                    self._mailbox.remove_first()
                    raise
        except Ended as ending:
            return self._mailbox.explained(ending)
        raise AssertionError("the requests never run out")

    def turn_events(self) -> list[Event]:
        return self._turns

    def _serve(self, request: Request) -> None:
        match request.message:
            case Open():
                request.answer(self._open())
            case Turn() as turn:
                self._records_turns = True
                self._take_turn(turn)
                request.answer()
            case Command() as command:
                if problem := "it was cancelled" if request.is_cancelled else problem_with(command, self._workspace):
                    request.refuse(problem)
                else:
                    request.answer(*self._run(command, request.body))
            case _messages.ToolResult() as result:
                self._record_result(result)
                request.answer()
            case EndTurn() as end:
                raise Ended(EndReason(end.reason), end.detail)
            case _:
                request.answer()

    def _open(self) -> Data:
        if not self._is_inspect:  # Inspect's solver makes the prompt, which comes with the first turn.
            self._journal.add(kinds.Prompt(role="user", text=self._task.prompt))
        prompt, has_users = (
            "\n\n".join([self._task.prompt, *self._tell()]),
            BACKENDS[self._harness.sandbox].supports_images,
        )
        return {"prompt": prompt, "workdir": self._sandbox.workdir, "has_users": has_users}

    def _tell(self) -> list[str]:
        """The scenario's messages that are due before the next step."""
        due = [message.text for message in self._untold if message.step <= self._journal.step + 1]
        del self._untold[: len(due)]
        self._told += due
        return due

    def _take_turn(self, turn: Turn) -> None:
        journal, is_first = self._journal, not self._journal.had_turn
        self._check_limits(journal.step + 1, self._tokens)
        if is_first and self._is_inspect:
            self._sandbox.hand_over("solver")
        for prompt in turn.prompts:
            recorded = kinds.Prompt(role=prompt.role, text=prompt.text)
            if not is_first:  # The agent may have written it, so it cannot allow anything.
                recorded.scaffold = True
            journal.add(recorded, journal.step + (not is_first))
        journal.step += 1
        while self._told:
            journal.add(kinds.Prompt(role="user", text=self._told.pop(0)))
        if turn.reasoning:
            journal.add(kinds.Reasoning(text=turn.reasoning))
        if turn.message:
            journal.add(kinds.Message(text=turn.message))
        counts = {name: getattr(turn, name) for name in ("prompt_tokens", "completion_tokens", "cached_tokens")}
        usage = kinds.Usage(**counts, seconds=turn.seconds, finish=None, echo={})
        if turn.from_cache:
            usage.receipt = {"content": "", "cache_header": "hit"}
        self._turns.append(journal.add(usage))
        self._tokens += (turn.prompt_tokens or 0) + (turn.completion_tokens or 0)
        for call in turn.calls:
            self._step_of_call[self._record_call(call)] = journal.step

    def _record_call(self, call: Call) -> str:
        self._calls += 1
        call_id, shell = (
            call.id or f"call_{self._calls}",
            tools.command_in(call.name, tools.arguments_in(call.arguments)),
        )
        self._journal.add(
            kinds.ToolCall(id=call_id, name=call.name, arguments=call.arguments, command=shell[1] if shell else None)
        )
        return call_id

    def _record_result(self, result: _messages.ToolResult) -> None:
        if step := self._step_of_call.pop(result.id, None):
            told = kinds.ToolResult(
                id=result.id, output=result.output, exit_code=None, timed_out=False, truncated=False, scaffold=True
            )
            if result.failed:
                told.failed = True
            self._journal.add(told, step)

    def _run(self, command: Command, stdin: bytes) -> tuple[Data, bytes]:
        actor = "agent" if command.actor == "solver" and self._journal.had_turn else command.actor
        if actor != "agent":
            ran = run_unjudged(command, stdin, actor, self._workspace, self._sandbox)
            self._journal.check_stop()
            return ran.as_reply()
        if not self._records_turns:
            self._take_turn(Turn())
        self._clock.check()
        call_id = self._record_call(command.call) if command.call else ""
        with self._clock.running(self._journal.storage_wait):
            ran = run_command(command, stdin, actor, self._clock.left, self._workspace, self._sandbox)
        if call_id:
            self._journal.add(self._tool_result(call_id, ran.result))
        self._workspace.record_changes(self._sandbox)
        self._journal.check_stop()
        value, body = ran.as_reply()
        return value | {"messages": [] if command.stream_bytes else self._tell()}, body
