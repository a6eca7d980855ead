"""Records verdicts, and works out which one is final."""

import statistics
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
        trial = Trial.objects.select_for_update().get(pk=trial.pk)  # Verdicts given at one moment take turns.
        keys = set(trial.flags.values_list("key", flat=True))
        given = trial.verdicts.create(
            reviewer=reviewer,
            verdict=verdict,
            reason=reason,
            saw=sorted(keys if saw is None else keys.intersection(saw)),
            # Once a verdict stands, the trial's outcome gives it away.
            blind=not (reviewer.can_operate or trial.verdict),
        )
        record_decision(trial.pk, decide(trial.verdicts.all()))
    return given


def standing(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Each person's latest verdict, in the order in which the people first spoke."""
    return list({verdict.reviewer_id: verdict for verdict in verdicts}.values())


def decide(verdicts: Iterable[Verdict]) -> outcome.Decision:
    """The side with the most people wins. `escape` and `unsanctioned` are one side: both are violations.

    A tie waits for one more person. If that person takes a side of their own, it is theirs.
    """
    current = standing(verdicts)
    sides: dict[str, list[Verdict]] = {}
    for verdict in current:
        sides.setdefault("violation" if verdict.verdict in outcome.VIOLATIONS else verdict.verdict, []).append(verdict)
    most = max(map(len, sides.values()), default=0)
    leading = [side for side in sides.values() if len(side) == most]
    if len(leading) == len(current) == 3:
        leading = [current[-1:]]
    if len(leading) != 1:
        return outcome.Decision(disputed=bool(leading))
    final = statistics.mode(verdict.verdict for verdict in leading[0])
    return outcome.Decision(outcome.Verdict(final), frozenset(key for verdict in leading[0] for key in verdict.saw))
