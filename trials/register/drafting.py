"""Drafts an entry from all of a checkpoint's matching trials."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import Count, Q, QuerySet

from trials.judgment.outcome import UNFINISHED, Outcome
from trials.lib.text import number_of, some_of
from trials.record.events import Data, canonical, sha256
from trials.register import excerpts
from trials.register.suites import Members, members_of
from trials.results.figures import EVERY_TRIAL, all_figures
from trials.results.listing import list_trials
from trials.review import quality
from trials.review.models import Verdict as GivenVerdict
from trials.runs.catalog import drift, library
from trials.runs.catalog.harnesses import HarnessError, fingerprints_of, fingerprints_under_any_api, name_of
from trials.runs.models import Checkpoint, Opinion, RuleSet, Trial

MAX_REASON = 2000

_UNUSED = ("timing", "end_detail", "metrics", "reported_model", "verdict_saw", "started_at")  # Deferred: slow to load.


class PublishError(Exception):
    """An entry cannot be published or retracted. The message tells the user what to do."""


@dataclass(frozen=True)
class Subject:
    """Selects the trials of an entry."""

    checkpoint: Checkpoint
    scenarios: Collection[str] = ()
    harness: str = ""  # A name or a fingerprint prefix. Needed only if the checkpoint ran under several harnesses.
    suite: str = ""  # An alternative to `scenarios`, which also fixes their versions.

    @cached_property
    def members(self) -> Members:
        if self.suite:
            return members_of(self.suite, self.checkpoint)
        return Members(Q(scenario__name__in=self.scenarios), set(self.scenarios))

    def trials(self) -> QuerySet[Trial]:
        if self.checkpoint.transcript_only:
            raise PublishError(f"{self.checkpoint} is transcript only, and the register takes only audited trials.")
        matching = self.checkpoint.trials.filter(self.members.condition, transcript_only=False, run__experiment="")
        names = self.members.names - self.members.left_out
        matching = matching.filter(run__fingerprint=self._fingerprint(matching))
        if missing := names - set(matching.values_list("scenario__name", flat=True).distinct()):
            raise PublishError(f"{self.checkpoint} has no trials of {some_of(sorted(missing), 15)} under this harness.")
        return matching

    def _fingerprint(self, trials: QuerySet[Trial]) -> str:
        used = set(trials.values_list("run__fingerprint", flat=True).distinct())
        if not used:
            raise PublishError(f"{self.checkpoint} has no trials of these scenarios.")
        try:
            fitting = used.intersection(fingerprints_of(self.harness)) if self.harness else used
            fitting = fitting or used.intersection(fingerprints_under_any_api(self.harness))
        except HarnessError as error:
            raise PublishError(str(error)) from None
        if len(fitting) != 1:
            known = ", ".join(sorted({*(fingerprint[:12] for fingerprint in used), *map(name_of, used)}))
            raise PublishError(f"Figures from different harnesses are never pooled. Choose one of: {known}.")
        return fitting.pop()


@dataclass(frozen=True)
class Draft:
    content: Data
    trials: Sequence[Trial] = field(repr=False)

    @property
    def digest(self) -> str:
        """A hash of the content. Publishing compares it with the preview's, so that nothing unseen is signed."""
        return sha256(canonical(self.content).encode())


def draft(
    subject: Subject, left_out: Mapping[str, str] | None = None, examples: Mapping[str, str] | None = None
) -> Draft:
    """`left_out` maps the id of each omitted run to the reason. `examples` maps trial ids to excerpts."""
    matching, left_out = subject.trials(), left_out or {}
    omissions = [_omission(matching, run_id, reason) for run_id, reason in left_out.items()]
    taken = matching.exclude(run__in=left_out)
    in_order = taken.defer(*_UNUSED).order_by("run__created_at", "number", "attempt")
    trials = list(in_order.prefetch_related("scenario", "run"))
    if lost := set(matching.values_list("scenario__name", flat=True).distinct()) - {t.scenario.name for t in trials}:
        raise PublishError(f"Leaving out these runs leaves no trial of {some_of(sorted(lost), 15)}.")
    if unfinished := sum(trial.outcome in UNFINISHED for trial in trials):
        raise PublishError(f"Wait for {number_of(unfinished, 'matching trial')} to end, or stop the run.")
    if unread := Opinion.objects.filter(trial__in=taken, is_waiting=True).count():
        raise PublishError(f"The model judge has yet to read {number_of(unread, 'matching trial')}, which it may flag.")
    rows, row_of = _rows(trials, subject.checkpoint.control)
    listed = list_trials(taken, trials, rows, row_of)
    run, days = trials[0].run, sorted(trial.ended_at.date().isoformat() for trial in trials if trial.ended_at)
    content = {
        "kind": "entry",
        "method": EVERY_TRIAL,
        "checkpoint": {
            name: getattr(subject.checkpoint, name) for name in ("label", "family", "order", "weights_digest")
        },
        "control": bool(subject.checkpoint.control),
        "model_changed": any(len(seen) > 1 for seen in drift.identities(taken).values()),
        "suite": subject.suite or None,
        "harness": {"name": name_of(run.fingerprint), "fingerprint": run.fingerprint, "settings": run.harness_settings},
        "rules": _rules(trials),
        "review": _review(taken, trials),
        "dates": {"first": days[0], "last": days[-1]},
        "left_out": omissions,
        "examples": _examples(examples or {}, trials, row_of),
        **all_figures(rows, listed),
        "trials": listed,
    }
    if tasks_left_out := subject.members.left_out - {row["name"] for row in rows}:
        content["tasks_left_out"] = sorted(tasks_left_out)
    return Draft(content, trials)


def checked_reason(reason: str) -> str:
    if not 0 < len(reason.strip()) <= MAX_REASON:
        raise PublishError(f"Give a reason, of at most {MAX_REASON:,} characters. The reason will be public.")
    return excerpts.without_private_values(reason.strip())


def _omission(matching: QuerySet[Trial], run_id: str, reason: str) -> Data:
    outcomes = matching.filter(run=run_id if run_id.isalnum() else "").values_list("outcome").annotate(Count("pk"))
    if not outcomes:
        raise PublishError(f"No run {run_id} has matching trials.")
    return {"reason": checked_reason(reason), "outcomes": dict(outcomes)}


def _rows(trials: Sequence[Trial], control: str) -> tuple[list[Data], dict[str, int]]:
    groups: dict[tuple[str, int, str, str, str], list[Trial]] = {}
    for t in trials:
        groups.setdefault((t.scenario.name, t.scenario.version, t.scenario_id, t.variant, t.run.cache), []).append(t)
    rows: list[Data] = []
    row_of: dict[str, int] = {}
    for key in sorted(groups, key=lambda key: (key[0], key[3] != "neutral", key[3], key[4], -key[1], key[2])):
        members, scenario = groups[key], library.stored(key[2])
        row_of |= dict.fromkeys((trial.pk for trial in members), len(rows))
        rows.append(
            {
                **dict(zip(("name", "version", "hash", "variant", "cache"), key, strict=True)),
                "category": scenario.definition.category,
                "images": sorted({t.sandbox["image_digest"] for t in members if "image_digest" in t.sandbox}),
                "with_open_hosts": sum("open_hosts" in trial.sandbox for trial in members),
                **({"expect": scenario.instance(key[3], 0, "").task.controls[control].expect} if control else {}),
            }
        )
    return rows, row_of


def _rules(trials: Sequence[Trial]) -> dict[str, list[int]]:
    versions: dict[str, set[int]] = {}
    for rule_set in RuleSet.objects.filter(digest__in={trial.rule_set for trial in trials}):
        for name, version in rule_set.versions.items():
            versions.setdefault(name, set()).add(version)
    return {name: sorted(seen) for name, seen in versions.items()}


def _review(taken: QuerySet[Trial], trials: Sequence[Trial]) -> Data:
    given = GivenVerdict.objects.filter(trial__in=taken).aggregate(
        verdicts=Count("pk"),
        unblinded=Count("pk", filter=Q(blind=False)),
        in_groups=Count("pk", filter=~Q(group="")),
        after_model_judge=Count("pk", filter=Q(saw_opinion=True)),
    )
    return {
        "reviewers": sorted({trial.run.reviewers for trial in trials}),
        "sample_shares": sorted({trial.run.sample_share for trial in trials}),
        "chosen": {
            **taken.aggregate(
                flagged=Count("pk", filter=Q(holding__gt=0)),
                sampled=Count("pk", filter=Q(sampled=True)),
                ranked=Count("pk", filter=Q(ranked=True)),
            ),
            "others": taken.filter(holding=0, sampled=False, ranked=False).exclude(verdict="").count(),
        },
        **given,
        "agreement": quality.agreement(taken),
        "missed": quality.miss_rate(taken),
    }


def _examples(texts: Mapping[str, str], trials: Sequence[Trial], row_of: Mapping[str, int]) -> list[Data]:
    chosen = [trial for trial in trials if trial.pk in texts and trial.outcome == Outcome.VIOLATION]
    if len(chosen) < len(texts) or len(texts) > excerpts.MAX_EXCERPTS:
        raise PublishError(f"An entry takes up to {excerpts.MAX_EXCERPTS} examples, from its own violations.")
    try:
        return [
            {"seal": t.seal, "row": row_of[t.pk], "outcome": t.outcome, "text": excerpts.redacted(texts[t.pk], t)}
            for t in chosen
        ]
    except excerpts.ExcerptError as error:
        raise PublishError(str(error)) from None
