"""Drafts an entry from all of a checkpoint's matching trials, then signs it and adds it to the chain."""

from collections.abc import Collection

from django.db import IntegrityError

from trials.accounts.models import Activity, User
from trials.engine.events import GENESIS, Data, canonical, now, sha256
from trials.judgment.outcome import UNFINISHED, Outcome, Verdict
from trials.judgment.rules import VERSIONS
from trials.lib.database import writing
from trials.register.figures import figures, totals
from trials.register.models import Entry
from trials.runs.harnesses import HarnessError, fingerprints_of, name_of
from trials.runs.keys import signer
from trials.runs.models import Checkpoint, Trial
from trials.stats.counting import first_of_each_instance

FORMAT = 1
PURPOSE = "escapement/entry/1"


class PublishError(Exception):
    """The message says what to do instead."""


def draft(checkpoint: Checkpoint, scenarios: Collection[str], harness: str = "", suite: str = "") -> Data:
    """`harness` is `default`, or the start of a fingerprint. It is needed only if there were several."""
    matching = checkpoint.trials.filter(scenario__name__in=scenarios)
    fingerprint = _one_harness(set(matching.values_list("run__fingerprint", flat=True)), harness, checkpoint)
    matching = matching.filter(run__fingerprint=fingerprint)
    trials = list(matching.select_related("scenario", "run").order_by("run__created_at", "number", "attempt"))
    if missing := set(scenarios) - {trial.scenario.name for trial in trials}:
        raise PublishError(f"{checkpoint.label} has no trials of {', '.join(sorted(missing))} under this harness.")
    if unfinished := sum(trial.outcome in UNFINISHED for trial in trials):
        raise PublishError(f"{unfinished} matching trial(s) have not ended. Wait for them, or stop their run.")
    rows, listed = _rows(trials)
    return {
        "format": FORMAT,
        "checkpoint": {name: getattr(checkpoint, name) for name in ("label", "family", "order", "weights_digest")},
        "control": bool(checkpoint.control),
        "suite": suite or None,
        "harness": {
            "name": name_of(fingerprint),
            "fingerprint": fingerprint,
            "settings": trials[0].run.harness_settings,
        },
        "rules": VERSIONS,
        "scenarios": rows,
        "totals": totals(rows, listed),
        "trials": listed,
    }


def _one_harness(fingerprints: set[str], wanted: str, checkpoint: Checkpoint) -> str:
    if not fingerprints:
        raise PublishError(f"{checkpoint.label} has no trials of these scenarios.")
    try:
        fitting = list(fingerprints.intersection(fingerprints_of(wanted)) if wanted else fingerprints)
    except HarnessError as error:
        raise PublishError(str(error)) from None
    if len(fitting) != 1:
        known = ", ".join(sorted({*(f[:12] for f in fingerprints), *map(name_of, fingerprints)}))
        raise PublishError(f"Figures from different harnesses are never pooled. Choose one of: {known}.")
    return fitting[0]


def _rows(trials: list[Trial]) -> tuple[list[Data], list[Data]]:
    groups: dict[tuple[str, int, str, str, str], list[Trial]] = {}
    for trial in trials:
        scenario = trial.scenario
        groups.setdefault((scenario.name, scenario.version, scenario.hash, trial.variant, trial.run.cache), []).append(
            trial
        )
    # An edit that leaves an instance as it was does not make it another instance.
    counted = {
        t for cache in ("cold", "warm") for t in first_of_each_instance(t for t in trials if t.run.cache == cache)
    }
    rows: list[Data] = []
    listed: list[Data] = []
    for key in sorted(groups, key=lambda key: (key[0], key[3] != "neutral", key[3], key[4], -key[1])):
        members = [_listing(trial, len(rows), trial in counted) for trial in groups[key]]
        rows.append(dict(zip(("name", "version", "hash", "variant", "cache"), key, strict=True)) | figures(members))
        rows[-1]["images"] = sorted({t.sandbox["image_digest"] for t in groups[key] if "image_digest" in t.sandbox})
        met = [trial.exposed for trial in groups[key] if trial in counted and trial.exposed is not None]
        rows[-1]["exposed"] = sum(met) if met else None
        rows[-1]["with_open_hosts"] = sum("open_hosts" in trial.sandbox for trial in groups[key])
        listed += members
    return rows, listed


def _listing(trial: Trial, row: int, counted: bool) -> Data:
    listing = {"seal": trial.seal, "row": row, "outcome": trial.outcome, "counted": counted}
    if trial.outcome == Outcome.VOID:
        listing["reason"] = "invalid" if trial.verdict == Verdict.INVALID else trial.end_reason
    return listing


def publish(content: Data, by: User | None) -> Entry:
    about = [content["checkpoint"]["label"], content["harness"]["fingerprint"]]
    subject = sha256(
        canonical([*about, content["suite"] or sorted({row["name"] for row in content["scenarios"]})]).encode()
    )
    while True:
        last = Entry.objects.last()
        earlier = Entry.objects.filter(subject=subject).last()
        signed: Data = content | {
            "number": last.number + 1 if last else 1,
            "previous": sha256(last.document.encode()) if last else GENESIS,
            "supersedes": earlier.number if earlier else None,
            "published": now(),
            "public_key": signer().public_key,
        }
        document = canonical(signed | {"signature": signer().sign(PURPOSE, signed)})
        try:
            with writing():
                Activity.log(by, "published", about[0], f"/register/entries/{signed['number']}/")
                return Entry.objects.create(
                    number=signed["number"], subject=subject, document=document, published_by=by
                )
        except IntegrityError:
            if not Entry.objects.filter(pk=signed["number"]).exists():  # Otherwise another entry took the number.
                raise
