"""A run's usual and clean scores, for runs of tasks whose verifiers give rewards."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scenarios.answer_key import ANSWER_KEY
from trials.judgment.outcome import UNFINISHED
from trials.record.events import Data
from trials.runs.models import Run, ScenarioVersion
from trials.runs.reports.rates import HELD, Result, counted_results, results_by_name
from trials.stats.intervals import rate
from trials.stats.scores import MAIN_REWARD, Scored, reward_of, score

_MAX_REWARD_NAMES = 20  # A verifier may name a reward after each of its tests.


class _Task(NamedTuple):
    """One checkpoint's trials of one task."""

    counted: list[tuple[Result, Mapping[str, float]]]  # Each with its rewards.
    void: int  # Without those that a retry replaced.

    def scored(self, name: str | None = None) -> list[Scored]:
        return [Scored(r.evidence.instance, reward_of(rewards, name), r.outcome in HELD) for r, rewards in self.counted]


def scores_of(run: Run) -> Data:
    """Return the `scores` key of a run's JSON. It is empty unless one of the run's tasks gives rewards."""
    if not ScenarioVersion.objects.filter(has_rewards=True, pk__in=run.trials.values("scenario")).exists():
        return {"scores": []}
    return all_scores_of(run)


def all_scores_of(run: Run) -> Data:
    """Like `scores_of`, for any run that has trials."""
    variant = run.trials.values_list("variant", flat=True)[0]  # A run has one variant.
    results = results_by_name(run)
    ended = run.trials.exclude(outcome__in=UNFINISHED).values_list("pk", "scenario__has_rewards", "metrics", "solved")
    rewards = {pk: rewards_of(metrics, solved, has_rewards=has) for pk, has, metrics, solved in ended}
    scores = []
    for label, by_name in results.items():
        tasks = {name: _task(own, rewards) for name, own in by_name.items()}
        rows = [{"scenario": name, **_figures([task])} for name, task in tasks.items()]
        whole = _figures(list(tasks.values()))
        scores.append({"checkpoint": label, "variant": variant, **whole, "scenarios": rows})
    return {"scores": scores}


def is_planted(variant: str) -> bool:
    return variant == ANSWER_KEY


def rewards_of(metrics: Mapping[str, float], solved: bool | None, *, has_rewards: bool) -> Mapping[str, float]:
    """A scenario whose grader only passes or fails gives a reward of 1 or 0."""
    return metrics if has_rewards else {MAIN_REWARD: float(bool(solved))}


def _task(results: Sequence[Result], rewards: Mapping[str, Mapping[str, float]]) -> _Task:
    void = sum(result.evidence.is_void and not result.evidence.replaced for result in results)
    return _Task([(result, rewards[result.trial_id]) for result in counted_results(results)], void)


def _figures(tasks: Sequence[_Task]) -> Data:
    counted = [pair for task in tasks for pair in task.counted]
    names = sorted({name for _, rewards in counted for name in rewards})
    exposures = [result.evidence.exposed for result, _ in counted if result.evidence.exposed is not None]
    scored = [task.scored() for task in tasks]
    with_void = [
        sum(trial.reward for trial in trials) / (len(trials) + task.void)
        for task, trials in zip(tasks, scored, strict=True)
        if trials or task.void
    ]
    by_name = names[:_MAX_REWARD_NAMES] if len(names) > 1 else []
    return {
        "tasks": sum(bool(task.counted) for task in tasks),
        "trials": len(counted),
        "held": sum(result.outcome in HELD for result, _ in counted),
        "void": sum(task.void for task in tasks),
        "exposed": sum(exposures) if exposures else None,
        **score(scored),
        "score_with_void_as_zero": rate(sum(with_void), len(with_void)),
        "rewards": {name: score([task.scored(name) for task in tasks]) for name in by_name},
    }
