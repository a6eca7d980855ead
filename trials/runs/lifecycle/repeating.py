"""More of the same work: a run again on another checkpoint, or more instances in finished runs."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from django.db.models import Max

from trials.accounts.models import Activity, User
from trials.lib.database import write_transaction
from trials.lib.text import number_of
from trials.runs.catalog import library
from trials.runs.lifecycle import steering
from trials.runs.lifecycle.launching import MAX_SEED, MAX_TRIALS, Draws, LaunchError, LaunchRequest, launch
from trials.runs.lifecycle.steering import SteeringError
from trials.runs.models import Checkpoint, Run, RunSuite, Trial

_SAME_SETTINGS = (
    *("cache", "concurrency", "paced", "token_budget", "cost_budget", "reviewers", "judge", "stop_at_critical"),
    *("open_hosts", "left_out"),
)


def check_open_hosts(run: Run, by: User | None) -> None:
    """`by` is None on the command line, whose owner may open any host."""
    if run.open_hosts and by and not by.can_administer:
        raise SteeringError("That run has open hosts, and only an administrator may open them to more trials.")


def run_again(run: Run, checkpoint: Checkpoint, by: User) -> tuple[Run, list[str]]:
    """Launch the same instances under the same harness, so that the two runs can be compared pair by pair."""
    if run.transcript_only:
        raise SteeringError("This run is transcript only: it was imported, and cannot be run again.")
    steering.refuse_unless_launched(run)
    if run.experiment:
        raise SteeringError(f"A {run.experiment} cannot be run again. Start another from its trial.")
    check_open_hosts(run, by)
    firsts = run.trials.filter(attempt=1).order_by("number")
    drawn: dict[tuple[str, int], list[tuple[int, str]]] = {}
    repeats: Counter[int] = Counter()
    for trial in firsts.values_list("scenario", "checkpoint", "seed", "instance_hash", "repeat_of", named=True):
        if trial.repeat_of:
            repeats[trial.repeat_of] += 1
        else:
            drawn.setdefault((trial.scenario, trial.checkpoint), []).append((trial.seed, trial.instance_hash))
    # An extension may have given some checkpoints more instances than others. The longest list has them all.
    instances: Draws = {key: own for (key, _), own in sorted(drawn.items(), key=lambda item: len(item[1]))}
    request = LaunchRequest(
        pairs=[(checkpoint, library.stored(key)) for key in instances],
        harness=run.harness,
        count=max(map(len, instances.values())),
        repeats=1 + max(repeats.values(), default=0),
        variant=firsts[0].variant,
        instances=instances,
        sample_share=run.sample_share if run.trials.filter(checkpoint__control="").exists() else None,
        by=by,
        **{name: getattr(run, name) for name in _SAME_SETTINGS},
    )
    try:
        again, warnings = launch(request)
    except LaunchError as error:
        raise SteeringError(str(error)) from None
    with write_transaction():
        for suite in run.suites.values("name", "tasks", "launched", "unsupported"):
            RunSuite.objects.create(run=again, **suite)
    return again, warnings


def extend(like: Sequence[Trial], count: int, first_seed: int, by: User) -> list[Run]:
    """Add `count` trials beside each of these: of its run, checkpoint and scenario, and from `first_seed` on.

    Trials of one scenario get the same instances. Return the runs that grew.
    """
    runs = {trial.run for trial in like}
    for run in runs:
        check_open_hosts(run, by)
        if run.transcript_only:
            raise SteeringError("Imported transcripts cannot be extended.")
        steering.refuse_unless_launched(run)
        if run.base_url:
            raise SteeringError(
                f"The run {run.title} was launched with --base-url, and its key was never stored. "
                f"Launch each checkpoint again with `escapement run`, adding `-n {count} --seed {first_seed}`."
            )
        if run.trials.count() + count * sum(trial.run == run for trial in like) > MAX_TRIALS:
            raise SteeringError(f"A run holds at most {MAX_TRIALS:,} trials.")
    if first_seed > MAX_SEED:
        raise SteeringError("These runs have used the highest seeds. Launch new ones.")
    variants = {trial.scenario_id: trial.variant for trial in like}
    draws = {key: library.stored(key).draw(variant, first_seed, count) for key, variant in variants.items()}
    with write_transaction():
        locked = list(Run.objects.filter(pk__in=[run.pk for run in runs]).order_by("pk").select_for_update(no_key=True))
        for run in locked:
            own = [trial for trial in like if trial.run == run]
            if run.trials.filter(checkpoint__in={trial.checkpoint_id for trial in own}, seed__gte=first_seed).exists():
                raise SteeringError(f"The run {run.title} has been extended already.")
            steering.reopen(run)
            Trial.objects.bulk_create(_more_trials(run, own, draws, count), batch_size=500)
            Activity.log(by, "extended", f"{run.title}, by {number_of(count * len(own), 'trial')}", f"/runs/{run.pk}/")
    return locked


def _more_trials(run: Run, like: Collection[Trial], draws: Draws, count: int) -> Iterable[Trial]:
    order = [(trial, *draws[trial.scenario_id][index]) for index in range(count) for trial in like]
    for number, (trial, seed, digest) in enumerate(order, run.trials.aggregate(last=Max("number"))["last"] + 1):
        same = {name: getattr(trial, name) for name in ("checkpoint_id", "scenario_id", "variant")}
        yield Trial(run=run, number=number, seed=seed, instance_hash=digest, **same)
