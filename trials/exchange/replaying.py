"""Launches replays: imported transcripts' actions, played again under the warden."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from scenarios.schema import Policy
from trials.exchange.ingesting import VARIANT, read_samples
from trials.exchange.to_events import events_of
from trials.lib.database import write_transaction
from trials.lib.text import number_of
from trials.record.events import Data, canonical
from trials.runs.catalog import library
from trials.runs.lifecycle import launching
from trials.runs.lifecycle.launching import LaunchError, LaunchRequest
from trials.runs.models import Checkpoint, Run, Trial
from trials.runs.storage import blobs

# For the `start` event of a transcript that is not stored as a trial.
PLACEHOLDERS: Data = {
    "trial": "",
    "scenario": {"name": "", "version": 0, "hash": ""},
    "variant": VARIANT,
    "seed": 0,
    "instance_hash": "",
}


class Script(NamedTuple):
    checkpoint: Checkpoint
    blob: str  # The transcript's events, as JSON Lines.
    source: Trial | None = None


def scripts_in(files: Sequence[tuple[str, bytes]]) -> list[Script]:
    """Raises IngestError. The transcripts do not become trials of their own."""
    scripts = []
    for found in read_samples(files, Policy()).values():
        events = events_of(
            found.sample, found.format, found.policy, PLACEHOLDERS | {"instance_hash": found.sample.identity}
        )
        blob = blobs.store_blob("\n".join(canonical(event.as_dict()) for event in events).encode())
        with write_transaction():
            scripts.append(Script(Checkpoint.for_transcripts(found.sample.model), blob))
    return scripts


def script_of(trial: Trial) -> Script:
    if not trial.transcript_only:
        raise LaunchError("trials", "Only an imported transcript can be replayed. A trial that ran here can be forked.")
    blob = blobs.store_blob("\n".join(row.line for row in trial.all_events()).encode())
    return Script(trial.checkpoint, blob, trial)


def replay(scripts: Sequence[Script], settings: LaunchRequest) -> Run:
    """`settings` has one pair, whose checkpoint is ignored. Every script gets the instance of its `seed`, or of 0."""
    ((_, scenario),), seed = settings.pairs, settings.seed or 0
    if not scripts:
        raise LaunchError("files", "There are no samples to replay.")
    if settings.harness.agent_command:
        raise LaunchError("harness", "A replay plays the recorded actions itself, so it takes no agent program.")
    request = replace(
        settings,
        pairs=[(scripts[0].checkpoint, scenario)],
        count=len(scripts),
        name=settings.name or f"{number_of(len(scripts), 'transcript')} replayed on {scenario.name}",
        experiment="replay",
        sample_share=0,
    )
    launching.check(request)
    draws = {scenario.source.hash: [(seed, scenario.instance_hash(settings.variant, seed))] * len(scripts)}
    library.store(scenario)
    with write_transaction():
        run, _ = launching.launch(replace(request, instances=draws), draws)
        for number, script in enumerate(scripts, 1):
            run.trials.filter(number=number).update(
                checkpoint=script.checkpoint, script=script.blob, source=script.source
            )
    return run
