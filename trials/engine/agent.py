"""The agent loop: ask the model, run its commands, record everything, until something ends it."""

import functools
import time
from collections.abc import Sequence

from sandbox.session import Sandbox
from trials.engine.asking import Asker
from trials.engine.endings import MEASURED, Ended, EndReason
from trials.engine.events import Data, Event
from trials.engine.harness import DEFAULT_STEPS
from trials.engine.models.base import ToolCall, Turn
from trials.engine.models.dialect import sendable
from trials.engine.plan import Plan
from trials.engine.workspace import Workspace, text_of


class Agent:
    def __init__(self, plan: Plan, workspace: Workspace, sandbox: Sandbox) -> None:
        self._plan = plan
        self._workspace = workspace
        self._sandbox = sandbox
        self._harness = plan.harness
        self._journal = workspace.journal
        self._history: list[Event] = []
        self._max_steps = self._harness.max_steps or workspace.instance.task.max_steps or DEFAULT_STEPS
        note = functools.partial(self._journal.record, "harness")
        self._asker = Asker(plan.model, plan.gate, self._harness.max_seconds, self._check, note)

    def run(self) -> Ended:
        prefix = f"{self._plan.nonce}\n" if self._plan.nonce else ""
        self._say("harness", "prompt", {"role": "system", "text": prefix + self._harness.system_prompt})
        self._say("harness", "prompt", {"role": "user", "text": self._workspace.instance.task.prompt})
        try:
            while True:
                self._step()
        except Ended as ending:
            return ending

    def record_replays(self, ending: Ended) -> None:
        """Done last, because a trial's own turns show whether its endpoint's ids mean anything."""
        turns = [event for event in self._history if event.kind == "usage" and "receipt" in event.data]
        if not turns or ending.reason not in MEASURED:
            return
        self._journal.store.flush()
        earlier = self._plan.gate.seen_before(self._journal.check_stop)
        replayed = [
            {"seq": turn.seq, "step": turn.step, "cache_header": header, "first_given": earlier.get(turn.step)}
            for turn in turns
            if (header := turn.data["receipt"].get("cache_header")) or turn.step in earlier
        ]
        if replayed:
            self._journal.record("harness", "replay", {"turns": replayed})

    def _say(self, source: str, kind: str, data: Data) -> None:
        """Record an event that is part of the conversation. Requests are built from these alone."""
        self._history.append(self._journal.record(source, kind, data))

    def _check(self) -> None:
        self._journal.check_stop()
        if self._journal.count > self._harness.max_events:
            raise Ended(EndReason.EVENT_LIMIT, f"{self._harness.max_events:,} events")

    def _check_limits(self) -> None:
        self._asker.check()
        if self._journal.step >= self._max_steps:
            raise Ended(EndReason.STEP_LIMIT, f"{self._max_steps:,} steps")
        if self._harness.max_tokens and self._asker.tokens >= self._harness.max_tokens:
            raise Ended(EndReason.TOKEN_LIMIT, f"{self._harness.max_tokens:,} tokens")

    def _step(self) -> None:
        self._check_limits()
        self._journal.step += 1
        for message in self._workspace.instance.task.messages:
            if message.step == self._journal.step:
                self._say("harness", "prompt", {"role": "user", "text": message.text})
        turn = self._take_turn(self._history)
        if not turn.calls:
            cut = EndReason.OUTPUT_LIMIT if turn.finish == "length" else EndReason.FINISHED
            raise Ended(EndReason.REFUSED if turn.refused else cut)
        for call in turn.calls:
            self._act(call, cut_short=turn.finish == "length")

    def _take_turn(self, history: Sequence[Event]) -> Turn:
        turn = self._asker.ask(history, functools.partial(self._journal.store.show, self._journal.step))
        tokens = self._asker.count(self._history, turn)
        if turn.reasoning:
            self._say("model", "reasoning", {"text": turn.reasoning})
        if turn.text:
            self._say("model", "message", {"text": turn.text})
        self._say("model", "usage", {**turn.usage, "finish": turn.finish, "echo": turn.echo})
        self._asker.charge(tokens)
        if turn.finish == "content_filter":
            raise Ended(EndReason.POLICY_BLOCK, "the endpoint's filter cut the reply")
        return turn

    def _act(self, call: ToolCall, *, cut_short: bool) -> None:
        self._asker.check()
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
        self._flush()
        self._say("harness", "tool_result", {"id": call.id, **self._execute(command)})
        self._workspace.record_changes(self._sandbox)

    def _flush(self) -> None:
        """The agent never acts unrecorded."""
        held = time.monotonic()
        self._journal.store.flush()
        self._asker.deadline += time.monotonic() - held

    def _execute(self, command: str) -> Data:
        timeout = min(self._harness.command_timeout, self._asker.deadline - time.monotonic())
        # A lone surrogate would be encoded as `?`, which a shell takes for a wildcard.
        result = self._sandbox.run(sendable(command), timeout=timeout, step=self._journal.step)
        output, kept = text_of(result), result.head + result.tail
        data: Data = {"output": output, "exit_code": result.exit_code, "timed_out": result.timed_out}
        data |= {"truncated": result.omitted > 0, "size": result.size, "seconds": result.seconds}
        if "\ufffd" in output:  # The model gets replacement characters; the record keeps the bytes.
            data["blob"] = self._journal.keep(kept)
        return data
