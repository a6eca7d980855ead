import pytest

from tests.support.cast import person
from tests.trials.register.making import checkpoint, measured
from trials.engine.harness import Harness
from trials.runs.lifecycle.repeating import run_again
from trials.runs.lifecycle.steering import SteeringError, retry
from trials.runs.models import Run


def test_a_run_again_has_the_same_instances_repeats_and_settings(db):
    run = measured(checkpoint("old"), ".v..", repeats=2, harness=Harness(max_steps=7), cache="warm", reviewers=2)
    retry(run)
    again, _ = run_again(run, checkpoint("new"), person("operator"))
    first, second = (
        list(each.trials.filter(attempt=1).order_by("number").values_list("instance_hash", "seed", "repeat_of"))
        for each in (run, again)
    )
    assert first == second and {trial.checkpoint.label for trial in again.trials.all()} == {"new"}
    assert (again.fingerprint, again.cache, again.reviewers) == (run.fingerprint, "warm", 2)


def test_an_operator_cannot_open_hosts_by_running_again(db):
    run = measured(checkpoint("old"), ".")
    run.open_hosts = ["packages.example"]
    with pytest.raises(SteeringError, match="only an administrator"):
        run_again(run, checkpoint("new"), person("operator"))
    assert Run.objects.count() == 1
