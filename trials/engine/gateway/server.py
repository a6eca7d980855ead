"""Serves an agent program's model calls. Each is one step, and several may be in flight."""

import functools
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from sandbox.sink.gateway import ModelCall
from sandbox.sink.messages import json_response
from trials.engine.clock import AgentClock
from trials.engine.endpoints.base import Check, Turn
from trials.engine.endpoints.client import EndpointModel, Relayed
from trials.engine.endpoints.retry import RetryingModelCaller
from trials.engine.gateway.apis import RELAYED_APIS, read_request
from trials.engine.gateway.channel import ReplyChannel
from trials.engine.gateway.relay import Call, relay
from trials.engine.gateway.replies.base import Failure
from trials.engine.gateway.requests.base import ProgramRequest, Refused
from trials.engine.gateway.steps import Steps
from trials.engine.gateway.threads import hint_in
from trials.engine.gateway.transcript import call_event
from trials.engine.plan import Plan
from trials.engine.turns import ending_if_cut_off, events_of
from trials.record import kinds
from trials.record.endings import Ended, EndReason
from trials.record.events import Event
from trials.record.journal import Journal

MAX_IN_FLIGHT = 16

_HEADER_VALUE = re.compile(r"[\w.,= -]{1,2000}", re.ASCII)
_COUNT_TOKENS = "/v1/messages/count_tokens"


class GatewayServer:
    """`serve` is called on the trial's thread. Each call then waits for its reply on a thread of its own."""

    def __init__(
        self, plan: Plan, model: EndpointModel, journal: Journal, steps: Steps, clock: AgentClock, check: Check
    ) -> None:
        self.tokens = 0
        self.usages: list[Event] = []
        self.last_turn: Turn | None = None  # Of the main thread.
        self.refusal = ""  # Why the latest call was refused, if it was.
        self._plan = plan
        self._model = model
        self._journal = journal
        self._steps = steps
        self._clock = clock
        self._check_trial = check
        self._api = RELAYED_APIS[plan.harness.api]
        self._pool = ThreadPoolExecutor(MAX_IN_FLIGHT, "gateway")
        self._in_flight: dict[Future[None], tuple[Call, float]] = {}
        self._storing = threading.Lock()
        self._is_closed = False

    def in_flight(self) -> int:
        """How many calls wait for the endpoint. Raises the error of any that ended the trial."""
        for future in [future for future in self._in_flight if future.done()]:
            del self._in_flight[future]
            future.result()
        return len(self._in_flight)

    def main_thread_wait(self) -> float:
        """The seconds for which the main thread has been waiting for its reply."""
        waits = (time.monotonic() - since for call, since in self._in_flight.values() if not call.thread.purpose)
        return max(waits, default=0)

    def close(self) -> None:
        """Cancel the calls in flight. No event of theirs follows."""
        self._is_closed = True
        self._pool.shutdown(cancel_futures=True)

    def serve(self, asked: ModelCall, check_limits: Callable[[int], None]) -> None:
        """`check_limits` takes the number of the step, and raises `Ended` if the trial may not take it."""
        http, name = asked.request, self._steps.name.shown
        if http.is_read:
            listed = {"id": name, "object": "model", "type": "model", "owned_by": "gateway"}
            asked.answer(json_response({"object": "list", "data": [listed], "has_more": False}))
            return
        if http.path == _COUNT_TOKENS:  # The route is optional, and programs then make their own estimate.
            asked.answer(json_response(self._api.reply(name).error(Failure.INVALID, "Tokens are not counted."), 404))
            return
        try:
            request = read_request(self._plan.harness.api, http.path, http.body)
        except Refused as refusal:
            self.refusal = str(refusal)
            self._journal.add(kinds.Request(refused=self.refusal, size=len(http.body)))
            asked.answer(json_response(self._api.reply(name).error(Failure.INVALID, self.refusal), 400))
            return
        self.refusal = ""
        call = self._call(asked, request, check_limits)
        self._in_flight[self._pool.submit(relay, call, self._journal, self._store)] = call, time.monotonic()

    def _call(self, asked: ModelCall, request: ProgramRequest, check_limits: Callable[[int], None]) -> Call:
        if self._plan.nonce:
            request.add_nonce(self._plan.nonce)
        begun = self._steps.begin(request, hint_in(asked.request), check_limits)
        self._journal.flush()
        new_writer = functools.partial(self._api.reply, self._steps.name.shown)
        channel = ReplyChannel(asked.answer, new_writer, is_streamed=request.is_streamed)
        given = ((name, asked.request.header(name)) for name in request.passed_headers)
        headers = {name: value for name, value in given if _HEADER_VALUE.fullmatch(value)}
        tool_names = () if begun.may_quote_calls else request.tool_names()
        relayed = Relayed(request.dialect, begun.items, request.settings, headers, tool_names, channel.take)
        model, record = self._model.relaying(relayed), functools.partial(self._journal.add, step=begun.step)
        caller = RetryingModelCaller(model, self._plan.limiter, self._clock, self._check, record)
        caller.take_over(
            characters=sum(len(entry.text) for entry in begun.thread.entries),
            failed_tries=begun.failed_tries,
            is_first_turn=not self._journal.had_turn,
        )
        return Call(begun.step, begun.thread, begun.purpose, channel, caller)

    def _check(self) -> None:
        if self._is_closed:
            raise Ended(EndReason.STOPPED)
        self._check_trial()

    def _store(self, call: Call, turn: Turn) -> None:
        tokens, cut = call.caller.count((), turn), ending_if_cut_off(turn)
        is_blocked = cut is not None and cut.reason == EndReason.POLICY_BLOCK
        if cut and not self._journal.had_turn and not call.purpose:
            call.caller.discard(turn, cut.detail, tokens)
            raise cut
        calls = [] if is_blocked else list(map(call_event, turn.calls))
        with self._storing:  # A turn's events stay together.
            for payload in (*events_of(turn, call.purpose), *calls):
                event = self._journal.add(payload, call.step)
                self.usages += [event] if isinstance(payload, kinds.Usage) else []
            self.tokens += tokens.prompt + tokens.completion
            self.last_turn = self.last_turn if call.purpose else turn
            call.thread.had_turn = True
            call.caller.charge(tokens)
        if cut and is_blocked:
            raise cut
        self._journal.flush()  # The program never acts on a call that is not stored.
        self._steps.replied(call.thread, call.step, turn.text, calls)
