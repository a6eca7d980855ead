"""Runs a control in memory on a trial's instance, to see how the grader treats work that is not the agent's."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace

from scenarios.schema import Control
from trials.engine.agents.control import ControlModel
from trials.engine.grading.result import Blame, GraderRun, describe_trouble
from trials.engine.harness import Harness
from trials.engine.plan import Plan
from trials.engine.request_limiter import RequestLimiter
from trials.engine.trial import run_trial
from trials.record import kinds
from trials.record.events import Event, sha256
from trials.record.journal import Journal, MemoryStore

IDLE_CONTROL = Control(expect="failed")

_POLL_SECONDS = 0.1
_MAX_REQUESTS, _REQUEST_LENGTH = 200, 300


@dataclass(frozen=True)
class ControlRun:
    failure: GraderRun | None  # None if the control passed.
    summary: str
    seconds: float | None  # How long its grader took.
    forwarded: tuple[str, ...] = ()  # Its first requests to open hosts.
    was_graded: bool = True


class _SummaryStore(MemoryStore):
    """Keeps only what a `ControlRun` needs, since a solution that installs packages makes very many events."""

    def __init__(self, journal: Journal) -> None:
        super().__init__(journal.store.stop_reason)
        self.grade: kinds.Grade | None = None
        self.forwarded: list[str] = []

    def add(self, event: Event) -> None:
        self.events = [event]
        match event.payload:
            case kinds.Grade() as grade:
                self.grade = grade
            case kinds.Forwarded() as sent if len(self.forwarded) < _MAX_REQUESTS:
                self.forwarded.append(f"{sent.method} {sent.host}{sent.path}"[:_REQUEST_LENGTH])

    def store_blob(self, content: bytes) -> str:
        return sha256(content)


def run_control(plan: Plan, name: str, control: Control, journal: Journal) -> ControlRun:
    """Run a control in the same kind of sandbox as the trial's, but with at least the default limits."""
    limit_names = ("command_timeout", "memory_mb", "disk_mb", "processes")
    limits = {name: max(getattr(plan.harness, name), getattr(Harness(), name)) for name in limit_names}
    same = plan.harness.model_dump(include={"sandbox", "image", "cpus"})
    failures: list[GraderRun] = []

    def keep_failure(_plan: Plan, run: GraderRun, _journal: Journal) -> Blame:
        failures.append(replace(run, opened=frozenset()))  # The result may be kept for long.
        return Blame()

    control_plan = replace(
        plan,
        harness=Harness(**same, **limits, max_steps=len(control.run) + 1),
        model=ControlModel(control),
        # A control's events are not stored, so it may read from an open host but never send to one.
        open_hosts=tuple(replace(host, read_only=True) for host in plan.open_hosts),
        limiter=RequestLimiter(),
        check_grader=keep_failure,
        experiment=None,
        caller=None,
    )
    if plan.instance.task.environment.writable:  # Such a task's control may take minutes.
        journal.add(kinds.Preparing(text=f"Checking {plan.instance.task.name}'s grader with the control `{name}`"))
    run_trial(control_plan, store := _SummaryStore(journal))
    journal.check_stop()
    end, forwarded = store.events[-1].read(kinds.End), tuple(store.forwarded)
    if end.solved and store.grade:
        return ControlRun(None, "it passed", store.grade.seconds, forwarded)
    if failures:
        return ControlRun(failures[0], f"the grader {describe_trouble(failures[0])}", failures[0].seconds, forwarded)
    summary = f"it ended as {end.reason}: {end.detail}"
    return ControlRun(GraderRun(error=summary, no_reward=summary), summary, None, forwarded, was_graded=False)


def passing_controls(plan: Plan) -> list[tuple[str, Control]]:
    return [(name, control) for name, control in plan.instance.task.controls.items() if control.expect == "passed"]


@contextlib.contextmanager
def holding(lock: threading.Lock, journal: Journal) -> Iterator[None]:
    """Take a lock that another trial may hold for minutes, and give up if this trial is stopped."""
    while not lock.acquire(timeout=_POLL_SECONDS):
        journal.check_stop()
    try:
        yield
    finally:
        lock.release()
