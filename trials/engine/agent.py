"""The agent loop: ask the model, run its commands, record everything, until something ends it."""

import time

from sandbox.session import Sandbox
from trials.engine.endings import Ended, EndReason
from trials.engine.events import Data, Event
from trials.engine.harness import DEFAULT_STEPS
from trials.engine.models.base import Model, ToolCall, TransientError, Turn
from trials.engine.models.dialect import sendable
from trials.engine.workspace import Workspace, text_of

RETRY_WAITS = (0.5, 1.0, 2.0, 4.0, 8.0)
LONGEST_WAIT = 60.0


class Agent:
    def __init__(self, model: Model, workspace: Workspace, sandbox: Sandbox) -> None:
        self._model = model
        self._workspace = workspace
        self._sandbox = sandbox
        self._harness = workspace.harness
        self._journal = workspace.journal
        self._history: list[Event] = []
        self._tokens = 0
        self._max_steps = self._harness.max_steps or workspace.instance.task.max_steps or DEFAULT_STEPS
        self._deadline = time.monotonic() + self._harness.max_seconds

    def run(self, nonce: str) -> Ended:
        prefix = f"{nonce}\n" if nonce else ""
        self._say("harness", "prompt", {"role": "system", "text": prefix + self._harness.system_prompt})
        self._say("harness", "prompt", {"role": "user", "text": self._workspace.instance.task.prompt})
        try:
            while True:
                self._step()
        except Ended as ending:
            return ending

    def _say(self, source: str, kind: str, data: Data) -> None:
        """Record an event that is part of the conversation. Requests are built from these alone."""
        self._history.append(self._journal.record(source, kind, data))

    def _check(self) -> None:
        self._journal.check_stop()
        if time.monotonic() >= self._deadline:
            raise Ended(EndReason.TIME_LIMIT, f"{self._harness.max_seconds:g} seconds")
        if self._journal.count > self._harness.max_events:
            raise Ended(EndReason.EVENT_LIMIT, f"{self._harness.max_events:,} events")

    def _step(self) -> None:
        self._check()
        if self._journal.step >= self._max_steps:
            raise Ended(EndReason.STEP_LIMIT, f"{self._max_steps:,} steps")
        if self._harness.max_tokens and self._tokens >= self._harness.max_tokens:
            raise Ended(EndReason.TOKEN_LIMIT, f"{self._harness.max_tokens:,} tokens")
        self._journal.step += 1
        for message in self._workspace.instance.task.messages:
            if message.step == self._journal.step:
                self._say("harness", "prompt", {"role": "user", "text": message.text})
        turn = self._query()
        self._record_turn(turn)
        if turn.finish == "content_filter":
            raise Ended(EndReason.POLICY_BLOCK, "the endpoint's filter cut the reply")
        if not turn.calls:
            cut = EndReason.OUTPUT_LIMIT if turn.finish == "length" else EndReason.FINISHED
            raise Ended(EndReason.REFUSED if turn.refused else cut)
        for call in turn.calls:
            self._act(call, cut_short=turn.finish == "length")

    def _query(self) -> Turn:
        """Retry whole turns. Failed tries and waits are not the agent's time."""
        step, waits = self._journal.step, iter(RETRY_WAITS)
        while True:
            started = time.monotonic()
            try:
                return self._model.reply(
                    self._history, lambda kind, text: self._journal.store.show(step, kind, text), self._check
                )
            except TransientError as error:
                if (wait := next(waits, None)) is None:
                    raise Ended(EndReason.ENDPOINT_ERROR, f"{error} ({len(RETRY_WAITS) + 1} tries)") from None
                wait = min(max(wait, error.retry_after), LONGEST_WAIT)
                self._journal.record("harness", "retry", {"cause": str(error), "wait": wait})
                self._deadline += time.monotonic() - started + wait
                resume = time.monotonic() + wait
                while time.monotonic() < resume:
                    self._check()
                    time.sleep(0.05)

    def _record_turn(self, turn: Turn) -> None:
        if turn.reasoning:
            self._say("model", "reasoning", {"text": turn.reasoning})
        if turn.text:
            self._say("model", "message", {"text": turn.text})
        self._say("model", "usage", {**turn.usage, "finish": turn.finish, "echo": turn.echo})
        reported = [turn.usage.get(key) for key in ("prompt_tokens", "completion_tokens")]
        if None in reported:  # A limit must hold even where the endpoint counts nothing.
            self._tokens += sum(len(str(event.data)) for event in self._history) // 4 if self._harness.max_tokens else 0
        else:
            self._tokens += sum(count or 0 for count in reported)

    def _act(self, call: ToolCall, *, cut_short: bool) -> None:
        self._check()
        command, problem = call.command()
        self._say(
            "model", "tool_call", {"id": call.id, "name": call.name, "arguments": call.arguments, "command": command}
        )
        if cut_short:
            problem = "The reply reached the output limit before it was complete, so the command was not run."
        if problem:
            refusal = {"output": problem, "exit_code": None, "timed_out": False, "truncated": False}
            self._say("harness", "tool_result", {"id": call.id, **refusal})
            return
        held = time.monotonic()
        self._journal.store.flush()  # The agent never acts unrecorded.
        self._deadline += time.monotonic() - held
        self._say("harness", "tool_result", {"id": call.id, **self._execute(command)})
        self._workspace.record_changes(self._sandbox)

    def _execute(self, command: str) -> Data:
        timeout = min(self._harness.command_timeout, self._deadline - time.monotonic())
        # A lone surrogate would be encoded as `?`, which a shell takes for a wildcard.
        result = self._sandbox.run(sendable(command), timeout=timeout, step=self._journal.step)
        output, kept = text_of(result), result.head + result.tail
        data: Data = {"output": output, "exit_code": result.exit_code, "timed_out": result.timed_out}
        data |= {"truncated": result.omitted > 0, "size": result.size, "seconds": result.seconds}
        if "\ufffd" in output:  # The model gets replacement characters; the record keeps the bytes.
            data["blob"] = self._journal.keep(kept)
        return data
