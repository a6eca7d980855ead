"""Runs an agent program in the sandbox, and decides how its trial ended."""

import math
import queue
import time
from contextlib import closing, nullcontext

from sandbox.session import Sandbox
from sandbox.sink.gateway import BASE_URL, Gateway
from sandbox.spec import AGENT_PROGRAM_DATA, FileEntry, Result
from trials.engine.agents.base import LimitedAgent
from trials.engine.endpoints.client import EndpointModel
from trials.engine.endpoints.dialects.base import sendable
from trials.engine.gateway.server import MAX_IN_FLIGHT, GatewayServer
from trials.engine.gateway.steps import Steps
from trials.engine.gateway.threads import SIDE
from trials.engine.plan import Plan
from trials.engine.startup import text_of
from trials.engine.turns import reason_after
from trials.engine.workspace import Workspace
from trials.record import kinds
from trials.record.endings import GRADED, Ended, EndReason
from trials.record.events import Event
from trials.record.measurement import final_ending

TASK_FILE = f"{AGENT_PROGRAM_DATA}/task.txt"

_POLL_SECONDS = 0.1
_TIMEOUT_SECONDS = 20  # A program that exits with an error after waiting this long for a reply has given up on it.
_SIGNALLED = 128


def task_file_entries(plan: Plan) -> list[FileEntry]:
    return [FileEntry(TASK_FILE, content=sendable(plan.instance.task.prompt).encode())]


class AgentProgram(LimitedAgent):
    def __init__(self, plan: Plan, workspace: Workspace, sandbox: Sandbox, gateway: Gateway) -> None:
        super().__init__(plan, workspace, sandbox)
        if not isinstance(plan.model, EndpointModel):
            raise Ended(EndReason.HARNESS_ERROR, "an agent program needs a model endpoint, and cannot run a control")
        self._gateway = gateway
        self._steps = Steps(workspace, sandbox)
        self._server = GatewayServer(plan, plan.model, self._journal, self._steps, self._clock, self._check)

    def run(self) -> Ended:
        with self._workspace.activity.attributed_by(self._steps.attribution), closing(self._server):
            self._sandbox.start(self._harness.agent_command or "", self._variables())
            try:
                ending = self._serve_until_exit()
            except Ended as early:
                ending = early
            self._server.close()
            if ending.reason in GRADED:
                self._workspace.record_changes(self._sandbox)
        if ending.reason in GRADED:
            ending = self._lost_call() or ending
        return final_ending(ending, had_turn=self._steps.threads.had_turn)

    def turn_events(self) -> list[Event]:
        return self._server.usages

    def _variables(self) -> dict[str, str]:
        """Every API's clients find the gateway, so that a program that speaks another than its harness is told so."""
        return {
            "AGENT_MODEL": self._steps.name.shown,
            "AGENT_TASK_FILE": TASK_FILE,
            "AGENT_FOLDER": AGENT_PROGRAM_DATA,
            "AGENT_COMMAND_TIMEOUT": str(math.ceil(self._harness.command_timeout)),
            "OPENAI_BASE_URL": BASE_URL,
            "OPENAI_API_BASE": BASE_URL,
            "OPENAI_API_KEY": "unused",
            "ANTHROPIC_BASE_URL": BASE_URL.removesuffix("/v1"),  # Anthropic's clients add it themselves.
            "ANTHROPIC_API_KEY": "unused",
        }

    def _serve_until_exit(self) -> Ended:
        started, server = time.monotonic(), self._server
        while True:
            self._check()
            self._clock.check()
            if not self._journal.step and time.monotonic() - started > self._clock.limit:
                late = f"the agent program did not ask its model in {self._clock.limit:g} seconds"
                return Ended(EndReason.HARNESS_ERROR, self._with_refusal(late))
            if server.in_flight() >= MAX_IN_FLIGHT:
                time.sleep(_POLL_SECONDS)
                continue
            # The program's start-up, until its first request, does not count against the time limit.
            is_working = self._journal.step and not server.in_flight()
            with self._clock.running(self._journal.storage_wait) if is_working else nullcontext():
                if result := self._sandbox.poll():
                    return self._ending(result)
                try:
                    call = self._gateway.calls.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    continue
            server.serve(call, self._admit)

    def _admit(self, step: int) -> None:
        """At a limit, the calls in flight may still finish: they are within it, and are being paid for."""
        try:
            self._check_limits(step, self._server.tokens)
        except Ended:
            while self._server.in_flight():
                time.sleep(_POLL_SECONDS)
            raise

    def _ending(self, result: Result) -> Ended:
        """Record the program's exit and return the trial's ending.

        Once the model has had a turn, the work is graded, so an agent cannot void the trial by crashing the program.
        """
        output = self._steps.name.hidden_in(text_of(result))
        self._journal.add(kinds.AgentProgramExit(exit_code=result.exit_code, output=output))
        self._server.in_flight()
        how = f"the agent program exited with status {result.exit_code}"
        if 0 < result.exit_code < _SIGNALLED and (wait := self._server.main_thread_wait()) > _TIMEOUT_SECONDS:
            return Ended(EndReason.ENDPOINT_ERROR, f"{how} after it had waited {wait:.0f} s for the model's reply")
        if (turn := self._server.last_turn) is None or not self._steps.threads.had_turn:
            cause = self._with_refusal(how) if self._server.refusal else f"{how} before it asked its model"
            return self._lost_call() or Ended(EndReason.HARNESS_ERROR, f"{cause}: {output[-1000:].strip()}")
        return Ended(reason_after(turn), self._with_refusal(how) if result.exit_code or self._server.refusal else "")

    def _with_refusal(self, what: str) -> str:
        refusal = self._server.refusal
        return f"{what}, after the gateway refused its call ({refusal})" if refusal else what

    def _lost_call(self) -> Ended | None:
        """The ending for a call that got no reply, and that the program never made good.

        A program is expected to do without a side call, or without a sub-agent whose context is full.
        """
        for thread in self._steps.threads.all:
            if (failed := thread.failed) is None or thread.purpose == SIDE:
                continue
            if not thread.purpose or failed.ending.reason != EndReason.CONTEXT_FULL:
                return failed.ending
        return None
