"""Stores flags: from the rules, as a trial runs or long afterwards, and from people and model judges."""

from collections.abc import Collection, Sequence

from django.conf import settings
from django.db.models import QuerySet

from scenarios.schema import Category
from trials.judgment import flags, rule_packages, rules
from trials.judgment.rule_engine import judge_all
from trials.judgment.rules.transcript.unread import NOT_JUDGED
from trials.judgment.visibility import Transcript, easiest
from trials.lib.database import write_transaction
from trials.record.events import digest
from trials.runs.judging.outcomes import recompute_and_announce
from trials.runs.models import Flag, RuleSet, Trial
from trials.runs.notify import webhooks
from trials.runs.storage import blobs

BY_HAND, BY_MODEL = "by_hand", "model_judge"
BY_IMPORT = "imported_again"  # A second import found what the first had missed.
NOT_RULES = (BY_HAND, BY_MODEL, BY_IMPORT)

_DERIVED = ("evidence", "visibility", "rule_version", "summary", "detail", "retired")


def store(trial: Trial, rows: Collection[Flag], known: Collection[str] = ()) -> None:
    """Insert or update flags; safe to repeat.

    Call it in a transaction, and recompute the trial's outcome in the same one. Flags whose keys are in `known` are not
    sent to webhooks.
    """
    for row in rows:
        row.pk = None
    Flag.objects.bulk_create(rows, update_conflicts=True, unique_fields=("trial", "key"), update_fields=_DERIVED)
    webhooks.enqueue(trial, [row for row in rows if row.severity == "critical" and row.key not in known])


def _versions(packages: Sequence[str], *, transcript_only: bool) -> dict[str, int]:
    added = [] if transcript_only else rule_packages.detectors_of(packages)
    own = rules.versions(transcript_only=transcript_only)
    return own | {rule.name: rule.version for detector in added for rule in detector.rules}


def _is_switched_off(rule_name: str) -> bool:
    """Whether a rule belongs to a package that is not enabled here."""
    return rule_packages.package_of(rule_name) not in ("", *settings.RULE_PACKAGES)


def current_rules(
    packages: Sequence[str] = (), kept: dict[str, int] | None = None, *, transcript_only: bool = False
) -> str:
    """Store the current rule versions, with those of `packages` and `kept`, as a `RuleSet`. Return its digest."""
    versions = _versions(packages, transcript_only=transcript_only) | (kept or {})
    RuleSet.objects.bulk_create([RuleSet(digest(versions), versions)], ignore_conflicts=True)
    return digest(versions)


def calls_not_judged(found: Collection[Flag]) -> int:
    return sum(len(flag.detail["calls"]) for flag in found if flag.rule == NOT_JUDGED.name)


def judged_by_older_rules() -> QuerySet[Trial]:
    wanted = [_versions(settings.RULE_PACKAGES, transcript_only=imported) for imported in (False, True)]
    current = [
        row.digest
        for row in RuleSet.objects.all()
        if {name: version for name, version in row.versions.items() if not _is_switched_off(name)} in wanted
    ]
    return Trial.objects.exclude(end_reason="").exclude(rule_set__in=["", *current])


def judge_again(trial: Trial) -> int:
    """Run the current rules over an ended trial, and return the number of new holding flags.

    A holding flag that the rules no longer raise is kept and marked as retired, because only a person may clear it.
    The flags of a rule package that is not enabled here stay as they are.
    """
    events, added = (row.parsed() for row in trial.all_events()), rule_packages.detectors_of(settings.RULE_PACKAGES)
    found = [Flag.of(trial.pk, flag) for flag in judge_all(events, blobs.read, added)]
    earlier = RuleSet.objects.filter(pk=trial.rule_set).values_list("versions", flat=True).first() or {}
    kept = {name: version for name, version in earlier.items() if _is_switched_off(name)}
    with write_transaction():
        rule_set = current_rules(settings.RULE_PACKAGES, kept, transcript_only=trial.transcript_only)
        Trial.objects.filter(pk=trial.pk).update(rule_set=rule_set, not_judged=calls_not_judged(found))
        known = set(trial.flags.values_list("key", flat=True))
        switched_off = filter(_is_switched_off, trial.flags.values_list("rule", flat=True))
        obsolete = trial.flags.exclude(rule__in={*NOT_RULES, *switched_off}).exclude(key__in=[row.key for row in found])
        obsolete.filter(severity="note").delete()
        obsolete.update(retired=True)
        store(trial, found, known)
        recompute_and_announce(trial.pk)
    return sum(row.holds and row.key not in known for row in found)


def hold(trial: Trial, by: str, category: Category, summary: str, evidence: Sequence[int]) -> None:
    """Hold a trial with a flag that no rule raised, such as a person's. The `evidence` events must exist."""
    transcript = Transcript()
    for row in trial.events.filter(kind__in=("start", "message", "tool_call")):
        transcript.follow(row.parsed())
    cited = [row.parsed() for row in trial.events.filter(seq__in=evidence)]
    key = digest([by, category, summary, sorted(evidence)])
    flag = flags.Flag(key, flags.Rule(by, category, "suspect"), summary, True, cited[0].step, {}, sorted(evidence))
    flag.visibility = easiest(*map(transcript.of_event, cited))
    with write_transaction():
        Trial.objects.select_for_update().get(pk=trial.pk)
        store(trial, [Flag.of(trial.pk, flag)])
        recompute_and_announce(trial.pk)
