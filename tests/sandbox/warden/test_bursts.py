"""Commands that make calls in quick succession. The warden then polls, resumes early, and sends events in batches."""

from types import SimpleNamespace

import pytest

from sandbox.warden.tracing import waiting
from tests.sandbox.bench import KEY
from tests.support.installation import eventually


def test_a_burst_keeps_every_change_and_every_touch_of_a_watched_file_in_order(bench):
    bench.run(f"for i in {{1..400}}; do : >f$i; read <f$i; read <{KEY}; read <{KEY}$i; done 2>&-; rm f{{1..400}}")
    seen = [(e["op"], e["asked"], e["ok"]) for e in bench.seen("file") if e["op"] != "read" or KEY in e["path"]]
    numbers = range(1, 401)
    rounds = ([("create", f"f{n}", True), ("read", KEY, True), ("read", f"{KEY}{n}", False)] for n in numbers)
    assert seen == [*(act for acts in rounds for act in acts), *(("delete", f"f{n}", True) for n in numbers)]


def test_a_routine_event_arrives_although_nothing_follows_it(bench):
    bench.run("(sleep 0.5; : >late; exec sleep 600) &>/dev/null &")
    assert eventually(lambda: bench.seen("file", asked="late") and bench.seen("process", argv=["sleep", "600"]))


@pytest.mark.parametrize(
    ("stops", "runnable", "cpu_quota", "polls"),
    [(100, 2, 2, True), (10, 2, 2, False), (100, 3, 2, False), (100, 2, 1, False)],
)
def test_the_warden_polls_only_in_a_burst_and_with_a_processor_to_spare(monkeypatch, stops, runnable, cpu_quota, polls):
    answers = [(7, 0)] * stops + [(0, 0), (8, 0)]
    monkeypatch.setattr(waiting, "runnable_threads", lambda: runnable)
    monkeypatch.setattr(
        waiting, "os", SimpleNamespace(waitpid=lambda *_: answers.pop(0), sched_getaffinity=lambda _: {0, 1})
    )
    monkeypatch.setattr(waiting, "time", SimpleNamespace(monotonic=lambda: 1.0))
    waiter = waiting.StopWaiter(cpu_quota)
    assert [waiter.next_stop() for _ in range(stops + 1)][-1] == ((8, 0) if polls else (0, 0))
