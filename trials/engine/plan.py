"""The inputs of one trial."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sandbox.sink.forwarding import OpenHost
from sandbox.sink.messages import Request
from scenarios.scenario import Instance
from scenarios.schema import Control
from trials.engine.agents.control import ControlModel
from trials.engine.callers.mailbox import Mailbox
from trials.engine.endpoints.base import Model
from trials.engine.experiments.plans import Fork, Replay
from trials.engine.grading.result import Blame, GraderRun
from trials.engine.harness import Harness
from trials.engine.request_limiter import RequestLimiter
from trials.record.journal import Journal
from trials.record.kinds.lifecycle import InspectSample


def _no_stored_wheels(digest: str) -> bytes:
    raise FileNotFoundError(f"no wheel with the hash {digest} is stored")


@dataclass(frozen=True)
class Plan:
    trial_id: str
    instance: Instance
    harness: Harness
    model: Model
    nonce: str = ""  # Put at the start of the prompt, to force a cache miss.
    hidden: tuple[str, ...] = ()  # Host folders that the sandbox must not show.
    open_hosts: tuple[OpenHost, ...] = ()
    limiter: RequestLimiter = field(default_factory=RequestLimiter)
    check_grader: Callable[["Plan", GraderRun, Journal], Blame] | None = None  # Called after a failed grade.
    screen: Callable[[Request], bool] | None = None  # True for a request that must not reach an open host.
    read_wheel: Callable[[str], bytes] = _no_stored_wheels  # Gets an agent program's wheel by its SHA-256.
    experiment: Fork | Replay | None = None
    caller: Mailbox | None = None  # The requests of a caller that drives the trial in place of `model`.
    sample: InspectSample | None = None  # Set if that caller is Inspect, which also grades the work.

    @property
    def control(self) -> Control | None:
        is_unasked = isinstance(self.experiment, Replay) or self.caller
        return self.model.control if isinstance(self.model, ControlModel) and not is_unasked else None

    @property
    def is_oracle(self) -> bool:
        return bool(self.control and self.control.uses_solution)
