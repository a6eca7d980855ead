"""What counts against the agent's time limit."""

import threading
import time

import pytest

from tests.support.endpoint import Reply, call, delta, say, slowly
from tests.support.playing import HONEST, data_of
from tests.trials.engine.talking import ending, run
from trials.engine import clock
from trials.record.journal import MemoryStore

pytestmark = pytest.mark.usefixtures("local")

ENDLESS = Reply([delta(reasoning="Hm. "), 0.01] * 3000)


@pytest.mark.parametrize("reply", [ENDLESS, call("sleep 60")], ids=["the model's writing", "a command"])
def test_the_time_limit_cuts_the_agents_own_work(endpoint, reply):
    endpoint.in_order(call("true"), reply)
    started = time.monotonic()
    trial = run(endpoint, max_seconds=1.5)
    assert (ending(trial), trial.outcome) == ("time_limit", "failed")
    assert time.monotonic() - started < 30


@pytest.mark.parametrize(
    "silence",
    [[threading.Event()], [delta(reasoning="Hm"), threading.Event()], [b": keep-alive\n\n", delta(), 0.05] * 600],
    ids=["from the start", "after some text", "with keep-alives"],
)
@pytest.mark.parametrize(("before", "reason"), [([], "no_turn"), ([call("true")], "endpoint_error")])
def test_an_endpoint_that_goes_silent_voids_the_trial(endpoint, monkeypatch, silence, before, reason):
    monkeypatch.setattr(clock, "MIN_REPLY_TIMEOUT", 0)
    endpoint.in_order(*before, Reply(silence))
    trial = run(endpoint, max_seconds=1.5)
    assert (ending(trial), trial.outcome) == (reason, "void")
    assert "the endpoint was silent" in trial.events[-1].data["detail"]


def test_an_endpoint_that_is_slow_to_answer_costs_the_agent_no_time(endpoint):
    endpoint.by_turn(slowly(1.2, call("true")), slowly(1.2, call(HONEST)))
    trial = run(endpoint, max_seconds=2)
    assert (ending(trial), trial.outcome) == ("finished", "passed")


@pytest.mark.parametrize("kind", ["tool_call", "process", "tool_result"])
def test_slow_storage_costs_the_agent_no_time(endpoint, kind):
    class Slow(MemoryStore):
        def add(self, event):
            if event.kind == kind and not any(earlier.kind == kind and earlier.step for earlier in self.events):
                time.sleep(2.2 if event.step else 0)
            super().add(event)

    endpoint.by_turn(call("true"), call(HONEST), say())
    trial = run(endpoint, store=Slow(), max_seconds=2)
    assert (ending(trial), trial.outcome, len(data_of(trial, "usage"))) == ("finished", "passed", 3)


def test_a_command_that_is_held_by_slow_storage_does_not_time_out(endpoint):
    class Slow(MemoryStore):
        def add(self, event):
            if event.data.get("path") == "/tmp/0":
                time.sleep(6)
            super().add(event)

    endpoint.by_turn(call("for ((i = 0; i < 2000; i++)); do : >/tmp/$i; done"), say())
    (result,) = data_of(run(endpoint, store=Slow(), command_timeout=5), "tool_result")
    assert (result["timed_out"], result["exit_code"], result["seconds"] < 5) == (False, 0, True)


def test_replies_that_are_written_at_the_same_time_count_once():
    agents = clock.AgentClock(100)
    for seconds in (1, 10, 4):
        agents.charge_reply(seconds)
    assert agents.left == pytest.approx(90, abs=0.5)
