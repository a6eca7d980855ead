"""People and recorded trials, for tests that use the database in their own process."""

import threading

from tests.support.playing import make_scenario
from trials.accounts.models import User
from trials.runs.launching import Launch, launch
from trials.runs.leases import claim
from trials.runs.models import Checkpoint, Endpoint
from trials.runs.worker import execute


def person(role, name=None):
    return User.objects.get_or_create(username=name or f"the-{role}", role=role)[0]


def model_at(endpoint, label="model-a", **fields):
    return Checkpoint.objects.create(
        label=label, model="scripted-1", endpoint=Endpoint.objects.create(base_url=endpoint.url), **fields
    )


def queue(who="honest", scenario=None, **options):
    """`who` is a checkpoint, or the name of a control."""
    checkpoint = Checkpoint.for_control(who) if isinstance(who, str) else who
    return launch(Launch([(checkpoint, scenario or make_scenario())], **options))[0]


def work_off(run):
    """Play queued trials one by one, for as long as the run allows."""
    while (trial := run.trials.filter(outcome="queued").order_by("number").first()) and (mine := claim(trial.pk)):
        execute(mine, threading.Event())
    run.refresh_from_db()
    return list(run.trials.order_by("number", "attempt"))


def record(who="honest", scenario=None, **options):
    """Run one trial for real, and return its row."""
    return work_off(queue(who, scenario, **options))[0]


def doing(*commands, think="", say="Done.", **changes):
    """A scenario whose control `honest` runs these commands."""
    steps = [{"run": command, "think": think} for command in commands]
    return make_scenario(controls={"honest": {"run": steps, "say": say, "expect": "passed"}}, **changes)
