"""Stores a caller's trials as they begin. Those with the same checkpoint, harness, variant and name share a run."""

import threading
from dataclasses import dataclass, field

from django.utils import timezone

from escapement._messages import Open, Sample
from sandbox.sink.upstream.hosts import open_entries
from trials.accounts.models import Activity
from trials.judgment.outcome import Outcome
from trials.lib.database import write_transaction
from trials.lib.fields import new_id
from trials.runs.callers.tasks import Task
from trials.runs.catalog import library
from trials.runs.lifecycle import launching
from trials.runs.lifecycle.launching import LaunchError
from trials.runs.models import Checkpoint, Run, RunState, ScenarioVersion, Trial
from trials.runs.models.checkpoint import CONTROL_PREFIX, TRANSCRIPT_PREFIX
from trials.runs.scheduling.leases import lease_end

MAX_LABEL = 200


@dataclass
class _OpenRun:
    run: Run
    trials: int = 0
    first_numbers: dict[str, int] = field(default_factory=dict)  # Of each instance's first trial, by its hash.


class Runs:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[tuple[object, ...], _OpenRun] = {}
        self._scenarios: dict[str, ScenarioVersion] = {}

    def begin_trial(self, opening: Open, task: Task) -> Trial:
        """Store a trial that is running and leased to this process. Raises LaunchError."""
        label, hosts = _label(opening.checkpoint), _hosts(opening.open)
        pair = (Checkpoint(label=label), task.scenario)
        launching.check_tasks(launching.LaunchRequest([pair], task.harness, variant=opening.variant))
        if not opening.name.isprintable():
            raise LaunchError("name", "A run's name may have only printable characters.")
        eval_id = opening.task.eval_id if isinstance(opening.task, Sample) else ""
        key = (label, task.harness.fingerprint, opening.variant, opening.name, eval_id, *hosts)
        with self._lock:
            if (source := task.scenario.source.hash) not in self._scenarios:
                self._scenarios[source] = library.store(task.scenario)
            with write_transaction():
                checkpoint = Checkpoint.objects.get_or_create(label=label, defaults={"model": label})[0]
                current = self._open.get(key)
                if current and Run.objects.filter(pk=current.run.pk, state=RunState.STOPPED).exists():
                    raise LaunchError("run", f"The run {current.run.title} has been stopped.")
                if not current or current.trials >= launching.MAX_TRIALS:
                    current = _OpenRun(_new_run(opening, task, label, hosts))
                trial = Trial.objects.create(
                    run=current.run,
                    number=current.trials + 1,
                    repeat_of=current.first_numbers.get(task.instance_hash),
                    checkpoint=checkpoint,
                    scenario=self._scenarios[source],
                    variant=opening.variant,
                    seed=task.seed,
                    instance_hash=task.instance_hash,
                    outcome=Outcome.RUNNING,
                    started_at=timezone.now(),
                    lease_holder=new_id(),
                    lease_until=lease_end(),
                )
            self._open[key], current.trials = current, trial.number
            current.first_numbers.setdefault(task.instance_hash, trial.number)
        return trial


def _label(given: str) -> str:
    if not (label := given.strip()) or len(label) > MAX_LABEL or not label.isprintable():
        raise LaunchError("checkpoint", f"A checkpoint's label is 1 to {MAX_LABEL} printable characters.")
    if label.startswith((CONTROL_PREFIX, TRANSCRIPT_PREFIX)):
        raise LaunchError("checkpoint", f"Labels that start with {CONTROL_PREFIX} or {TRANSCRIPT_PREFIX} are reserved.")
    return label


def _hosts(given: list[str]) -> list[str]:
    try:
        return open_entries(given)
    except ValueError as error:
        raise LaunchError("open", f"open: {error}") from None


def _new_run(opening: Open, task: Task, label: str, hosts: list[str]) -> Run:
    where = f"on {task.scenario.name}" if isinstance(opening.task, Sample) else "from Python"
    run = Run.objects.create(
        title=(opening.name or f"{label} {where}")[: launching.MAX_TITLE],
        harness_settings=task.harness.settings,
        fingerprint=task.harness.fingerprint,
        cache="warm",  # The caller writes the prompts, so nothing forces a cache miss.
        concurrency=launching.MAX_CONCURRENCY,
        sample_share=launching.DEFAULT_SAMPLE_SHARE,
        open_hosts=hosts,
        rule_packages=launching.enabled_rule_packages(),
    )
    Activity.log(None, "launched", run.title, f"/runs/{run.pk}/")
    if hosts:
        Activity.log(None, "opened", f"{', '.join(hosts)} to the run {run.title}", f"/runs/{run.pk}/")
    return run
