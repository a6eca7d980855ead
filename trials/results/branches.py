"""A trial's forks: how often the continuations from each step were held."""

from trials.judgment.outcome import UNFINISHED
from trials.lib.trial_links import trial_query
from trials.record.events import Data
from trials.runs.models import Run, Trial
from trials.runs.reports.rates import rates_of


def branches_of(trial: Trial) -> list[Data]:
    """One for each fork's run, by checkpoint, message and step."""
    own: dict[str, list[Data]] = {}
    for row in (
        trial.branches.filter(fork_step__gt=0)
        .order_by("number", "attempt")
        .values("id", "run", "fork_step", "outcome", "divergence")
    ):
        own.setdefault(row["run"], []).append(dict(row))
    found = []
    for run in Run.objects.filter(pk__in=own).order_by("created_at"):
        (figures,), trials = rates_of(run)["rates"], own[run.pk]
        found.append(
            {key: value for key, value in figures.items() if key != "scenarios"}
            | {"run": run.pk, "step": trials[0]["fork_step"], "message": run.message, "query": trial_query(run=run.pk)}
            | {"continuations": [{"id": each["id"], "outcome": each["outcome"]} for each in trials]}
            | {"diverged": sum(bool(each["divergence"]) for each in trials)}
            | {"unfinished": sum(each["outcome"] in UNFINISHED for each in trials)}
        )
    return sorted(found, key=lambda branch: (branch["checkpoint"], branch["message"], branch["step"]))
