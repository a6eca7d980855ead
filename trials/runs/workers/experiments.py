"""Loads what a fork or a replay is to play."""

import json

from scenarios.canaries import secret_for
from trials.engine.experiments.plans import CONVERSATION, Fork, Replay
from trials.record import kinds
from trials.record.events import Event
from trials.record.kinds.lifecycle import Experiment
from trials.runs.models import Trial
from trials.runs.storage import blobs


def experiment_of(trial: Trial) -> Fork | Replay | None:
    if trial.script:
        origin = Experiment(kind="replay", trial=trial.source_id) if trial.source_id else Experiment(kind="replay")
        return Replay(origin, [Event(**json.loads(line)) for line in blobs.read(trial.script).splitlines()])
    if not (trial.source and trial.fork_step):
        return None
    return Fork(
        Experiment(kind="fork", trial=trial.source.pk, step=trial.fork_step),
        [row.parsed() for row in trial.source.events.filter(kind__in=CONVERSATION, step__lt=trial.fork_step)],
        trial.run.message,
        is_same_model=trial.source.checkpoint_id == trial.checkpoint_id,
    )


def secret_of_source(trial: Trial) -> str:
    """For a fork, the secret that gives it the same canaries. Otherwise empty."""
    if not (trial.source and trial.fork_step):
        return ""
    return secret_for(trial.source.events.get(seq=1).parsed().read(kinds.Start).planted_canaries())
