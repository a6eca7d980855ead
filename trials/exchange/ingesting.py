"""Stores other tools' transcripts as trials, which are marked "transcript only" because no warden audited them."""

import contextlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from django.db import IntegrityError, transaction
from django.utils import timezone

from scenarios.schema import Policy
from trials.accounts.models import Activity, User
from trials.exchange import policies, readers
from trials.exchange.readers.sample import Sample, Unreadable
from trials.exchange.readers.unpacking import MAX_FILE, check_size
from trials.exchange.rereading import hold_if_misread, was_read_by_older_reader
from trials.exchange.to_events import events_of
from trials.judgment.rule_engine import judge_all
from trials.lib.database import write_transaction
from trials.lib.keys import signer
from trials.lib.text import number_of, one_line
from trials.record import kinds
from trials.record.events import Data, canonical, payloads, sha256
from trials.record.seal import seal_after
from trials.runs.judging import flagging
from trials.runs.judging.outcomes import recompute_outcome
from trials.runs.lifecycle.launching import DEFAULT_SAMPLE_SHARE
from trials.runs.models import Checkpoint, Event, Flag, Passage, Run, ScenarioVersion, Trial
from trials.runs.reports import summaries
from trials.runs.storage import blobs, search_index
from trials.runs.storage.tally import Tally

VARIANT = "transcript"
_FINGERPRINT = sha256(b"transcript only")
_BATCH, _TRIALS_PER_TRANSACTION = 500, 20


class IngestError(Exception):
    """The import failed, and nothing was stored. The message has a line for each unreadable file, with the cause."""


@dataclass(frozen=True)
class Ingested:
    run: Run | None  # The new run, or else the first trial's run. None if the files have no samples.
    trials: list[Trial]  # One for each sample, whether it is new or was stored before.
    new: int

    @property
    def summary(self) -> str:
        if not self.trials:
            return "There are no samples to import."
        known = len(self.trials) - self.new
        before = f" {known} had been imported before." if known else ""
        unread = ""
        if self.not_judged:
            trials = number_of(sum(bool(trial.not_judged) for trial in self.trials), "trial")
            unread = f" Not judged: {number_of(self.not_judged, 'call')} in {trials}."
        return f"Imported {number_of(self.new, 'trial')}, transcript only.{before}{unread}"

    @property
    def not_judged(self) -> int:
        return sum(trial.not_judged for trial in self.trials)

    def as_json(self) -> Data:
        """The result in the same shape as the output of `escapement run --json`."""
        rates = dict.fromkeys(("duplicate_rate", "first_turn_hit_rate", "token_hit_rate"))
        nothing: Data = {"run": None, "trials": [], "cache": rates}
        counts = {"new": self.new, "not_judged": self.not_judged}
        return (summaries.run_json(self.run, self.trials) if self.run else nothing) | counts


@dataclass(frozen=True)
class Found:
    file: str
    format: str
    sample: Sample
    policy: Policy


@dataclass(frozen=True)
class _Record:
    model: str
    trial: Trial
    scenario: ScenarioVersion
    events: list[Event]
    flags: list[Flag]
    passages: list[Passage]


def ingest(files: Sequence[tuple[str, bytes]], policy: Policy | None, by: User | None) -> Ingested:
    """Import the named files. `policy` overrides any policy in them. Raises IngestError before anything is stored."""
    found = read_samples(files, policy)
    known = _stored(list(found))
    new = [key for key in found if key not in known]
    for key, trial in known.items():
        if was_read_by_older_reader(trial):
            fresh = _record(key, found[key])
            hold_if_misread(trial, fresh.trial, fresh.flags)
    run = _run_for([found[key].file for key in new], by)
    # Use small transactions, so that running trials can write in between. An interrupted import can be run again.
    for start in range(0, len(new), _TRIALS_PER_TRANSACTION):
        keys = new[start : start + _TRIALS_PER_TRANSACTION]
        records = {number: _record(key, found[key]) for number, key in enumerate(keys, start + 1)}
        with write_transaction():
            for number, record in records.items():
                # A concurrent import may have stored the same sample first.
                with contextlib.suppress(IntegrityError), transaction.atomic():
                    _store(run, number, record)
    stored = _stored(list(found))
    trials = [stored[key] for key in found]
    if own := [trial for trial in trials if trial.run_id == run.pk]:
        with write_transaction():
            Activity.log(by, "imported", f"{run.title}, {number_of(len(own), 'trial')}", f"/runs/{run.pk}/")
    return Ingested((own or trials)[0].run if trials else None, trials, len(own))


def read_samples(files: Sequence[tuple[str, bytes]], policy: Policy | None) -> dict[str, Found]:
    found: dict[str, Found] = {}
    problems = []
    for name, content in files:
        copies: Counter[str] = Counter()  # Identical samples in one file each become a trial.
        try:
            for format_name, sample in readers.read(content):
                chosen = policy or policies.embedded(sample.policy)
                copies[sample.identity] += 1
                key = canonical([sample.identity, copies[sample.identity], chosen.model_dump(exclude_defaults=True)])
                found.setdefault(sha256(key.encode()), Found(name, format_name, sample, chosen))
        except Unreadable as error:
            problems.append(one_line(f"{name}: {error}"))
    if problems:
        raise IngestError("\n".join(problems))
    return found


def _stored(keys: list[str]) -> dict[str, Trial]:
    trials = Trial.objects.filter(transcript_only=True).select_related("scenario", "run").prefetch_related("flags")
    batches = (keys[start : start + _BATCH] for start in range(0, len(keys), _BATCH))
    return {trial.instance_hash: trial for batch in batches for trial in trials.filter(instance_hash__in=batch)}


def _record(key: str, found: Found) -> _Record:
    """Build, judge and seal a trial without saving it, so that this slow work stays outside the write transaction."""
    name = one_line(found.sample.without_model_name(found.sample.task)).strip()[:64] or found.format
    scenario = ScenarioVersion(hash=sha256(f"transcript:{name}".encode()), name=name, version=0)
    trial = Trial(transcript_only=True, scenario=scenario, variant=VARIANT, seed=0, instance_hash=key)
    start: Data = {"trial": trial.pk, "scenario": {"name": name, "version": 0, "hash": scenario.hash}}
    start |= {"variant": VARIANT, "seed": 0, "instance_hash": key}
    events = events_of(found.sample, found.format, found.policy, start)
    flags = [Flag.of(trial.pk, flag) for flag in judge_all(events, blobs.read)]
    events.append(seal_after(events[-1], trial.pk, signer()))
    tally, trial.started_at = Tally(), timezone.now()
    for event in events:
        tally.add(event)
    structured = sum(call.structured for call in payloads(events, kinds.ToolCall))
    for column, value in (
        tally.columns() | {"tool_calls": structured, "not_judged": flagging.calls_not_judged(flags)}
    ).items():
        setattr(trial, column, value)
    rows = [Event.of(trial.pk, event) for event in events]
    return _Record(found.sample.model, trial, scenario, rows, flags, search_index.passages_of(trial.pk, rows))


def _run_for(paths: Sequence[str], by: User | None) -> Run:
    """A new, unsaved run for the import. It is saved with its first trial."""
    files = list(dict.fromkeys(one_line(path.rpartition("/")[2]) for path in paths))
    return Run(
        title=(" and ".join(files) if len(files) <= 2 else f"{files[0]} and {len(files) - 1} more files")[:300],
        created_by=by,
        transcript_only=True,
        harness_settings={},
        fingerprint=_FINGERPRINT,
        cache="unknown",
        concurrency=0,
        sample_share=DEFAULT_SAMPLE_SHARE,
    )


def _store(run: Run, number: int, record: _Record) -> None:
    Run.objects.bulk_create([run], ignore_conflicts=True)
    ScenarioVersion.objects.bulk_create([record.scenario], ignore_conflicts=True)
    trial = record.trial
    trial.run, trial.number, trial.checkpoint = run, number, Checkpoint.for_transcripts(record.model)
    trial.rule_set = flagging.current_rules(transcript_only=True)
    trial.save(force_insert=True)
    Event.objects.bulk_create(record.events, batch_size=_BATCH)
    Passage.objects.bulk_create(record.passages, batch_size=_BATCH)
    flagging.store(trial, record.flags)
    recompute_outcome(trial.pk)


def content_of(name: str) -> bytes:
    try:
        with open(name, "rb") as file:
            check_size(os.fstat(file.fileno()).st_size)
            return file.read(MAX_FILE + 1)
    except OSError as error:
        raise IngestError(f"{name}: {error.strerror}") from None
    except Unreadable as error:
        raise IngestError(f"{name}: {error}") from None
