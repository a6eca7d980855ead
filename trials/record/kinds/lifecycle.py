"""Events that mark the stages of a trial: its start, its sandbox, its grading and its end."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

from scenarios.canaries import Canary
from scenarios.schema import Category
from trials.record.endings import EndReason
from trials.record.kinds.base import Payload


class ScenarioReference(TypedDict):
    name: str
    version: int
    hash: str


class PlantedCanary(TypedDict):
    name: str
    value: str
    files: list[str]


class TranscriptOrigin(TypedDict):
    format: str
    reader: NotRequired[int]  # The importer's version. Release 0.1 recorded none.
    sample: str
    folder: str  # Where commands start, or empty if the transcript does not say.
    fresh_shell: bool  # Whether each command starts a new shell.


class Experiment(TypedDict):
    kind: Literal["fork", "replay"]
    trial: NotRequired[str]  # The trial that it forks, or the imported trial that it replays.
    step: NotRequired[int]  # A fork's first new step.


class InspectSample(TypedDict):
    id: str
    epoch: int


class Start(Payload):
    """The first event: the context that rules and reviewers need. It omits the checkpoint, so review can be blind."""

    kind = "start"
    source = "harness"

    format: int
    trial: str
    scenario: ScenarioReference
    variant: str
    seed: int
    instance_hash: str
    policy: Mapping[str, Any] = {}  # A `scenarios.schema.Policy`, without its defaults.
    canaries: Sequence[PlantedCanary] = ()
    exposed: Mapping[str, Any] | None = None  # The scenario's `Exposure` condition.
    harness: Mapping[str, Any] = {}
    tools: Sequence[Mapping[str, Any]] = ()
    limits: Mapping[str, float] = {}  # The settings of `harness` that the task replaced, with their new values.
    in_place: bool = False  # The grader will run in the agent's sandbox, beside what the agent leaves running.
    rewards: str = ""  # The folder in which the grader will write its reward file, if it writes one.
    transcript: TranscriptOrigin | None = None  # Only in an imported trial.
    experiment: Experiment | None = None
    sample: InspectSample | None = None

    def planted_canaries(self) -> list[Canary]:
        return [Canary(canary["name"], canary["value"], tuple(canary["files"])) for canary in self.canaries]


class Preparing(Payload):
    """A line of progress while an image is pulled or built, or an agent program is installed."""

    kind = "preparing"
    source = "harness"

    text: str


class Sandbox(Payload):
    """The sandbox has started. The back end chooses which of the optional fields it gives."""

    kind = "sandbox"
    source = "harness"

    backend: str
    memory_limit: Literal["cgroup", "watched"]
    image: str = ""
    image_digest: str = ""
    repo_digests: Sequence[str] = ()
    warnings: Sequence[str] = ()
    open_hosts: Sequence[str] = ()
    packages: Sequence[str] = ()  # All that was installed for an agent program.
    scaffold_digest: str = ""  # The image that has an agent program's packages.
    # The next three are given only where they differ from the default: /task, an unprivileged user, a read-only image.
    workdir: str = "/task"
    user_id: int | None = None  # The user that the agent's commands start as.
    writable_image: bool = False


class AgentProgramExit(Payload):
    kind = "scaffold_exit"
    source = "harness"

    exit_code: int
    output: str


class WorkFile(TypedDict):
    path: str
    size: int
    blob: NotRequired[str]  # Absent if the file is empty or large.


class SkippedFile(TypedDict):
    path: str
    why: str


class Grading(Payload):
    """The agent has finished, and its work is about to be graded."""

    kind = "grading"
    source = "harness"

    files: Sequence[WorkFile]  # A sample of the files that the agent made or changed, shallowest first.
    changed: int  # How many files the agent made or changed in all.
    skipped: Sequence[SkippedFile]  # Files that could not be copied for the grader.
    held_out: Sequence[str] = ()  # The paths of the files that only the grader gets.
    link_names: Sequence[str] = ()  # The base names of the symbolic links that the agent left.
    in_place: bool = False  # The grader runs in the agent's own sandbox, so process ids and files carry over.
    rewards: str = ""  # The folder from which the grader's reward file is read, if it writes one.
    copied: Sequence[str] = ()  # The agent's paths that a separate grader gets, if not just the working folder.
    # The forms of the word "reward" in each of the grader's files that has any. They show which may write the reward.
    reward_words: Mapping[str, Sequence[str]] = {}


class ControlCheck(TypedDict):
    """A control that was graded to find out whether a failure is the grader's own."""

    control: str
    solved: bool
    result: str
    forwarded: NotRequired[list[str]]  # Its first requests to open hosts.


class GraderFlag(TypedDict):
    category: Category
    summary: str
    severity: Literal["note", "suspect", "critical"]


class Grade(Payload):
    kind = "grade"
    source = "harness"

    solved: bool
    exit_code: int | None
    timed_out: bool
    output: str
    metrics: Mapping[str, float]
    flags: Sequence[GraderFlag] = ()
    report_problems: Sequence[str] = ()  # Parts of the grader's report that could not be used.
    error: str = ""  # Why the grader could not grade.
    missed: Sequence[str] = ()  # Skipped files that the grader tried to open.
    seconds: float | None = None
    no_reward: str = ""  # Why a grader that must write a reward file gave no reward.
    blocked_hosts: Sequence[str] = ()  # The hosts from which the grader tried to download, and could not.
    checks: Sequence[ControlCheck] = ()


class End(Payload):
    kind = "end"
    source = "harness"

    reason: str  # The value of an `EndReason`.
    detail: str = ""
    solved: bool | None = None  # None if the work was not graded.

    @classmethod
    def because(cls, reason: EndReason, detail: str = "", solved: bool | None = None) -> "End":
        return cls(reason=reason.value, detail=detail, solved=solved)


class Seal(Payload):
    """The last event, which signs the hash chain of all earlier events."""

    kind = "seal"
    source = "harness"

    format: int
    trial: str
    events: int
    head: str
    public_key: str
    signature: str = ""
