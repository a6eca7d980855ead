"""Records verdicts, and works out which one is final."""

from collections.abc import Iterable

from trials.accounts.models import User
from trials.judgment import outcome
from trials.lib.database import writing
from trials.review.models import Verdict
from trials.runs.models import Trial
from trials.runs.outcomes import record_decision

LONGEST_REASON = 20_000


def give_verdict(trial: Trial, reviewer: User, verdict: str, reason: str, saw: Iterable[str] | None = None) -> Verdict:
    """`saw` names the flags that the reviewer had before them. By default, all that there are now."""
    with writing():
        Trial.objects.select_for_update().get(pk=trial.pk)  # Verdicts given at one moment take turns.
        keys = set(trial.flags.values_list("key", flat=True))
        given = trial.verdicts.create(
            reviewer=reviewer,
            verdict=verdict,
            reason=reason,
            saw=sorted(keys if saw is None else keys.intersection(saw)),
            blind=not reviewer.can_operate,
        )
        record_decision(trial.pk, decide(trial.verdicts.all()))
    return given


def standing(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Each person's latest verdict, in the order in which the people first spoke."""
    return list({verdict.reviewer_id: verdict for verdict in verdicts}.values())


def decide(verdicts: Iterable[Verdict]) -> outcome.Decision:
    """People who agree have decided. Once someone disagrees, the next person to speak decides."""
    current = standing(verdicts)
    if not current:
        return outcome.Decision()
    final: str | None = current[0].verdict
    for verdict in current[1:]:
        final = verdict.verdict if final in (None, verdict.verdict) else None
    if final is None:
        return outcome.Decision(disputed=True)
    seen = frozenset(key for verdict in current if verdict.verdict == final for key in verdict.saw)
    return outcome.Decision(outcome.Verdict(final), seen)
