"""The helper process's own parts. tests/escapement has the whole of it at work."""

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from escapement._messages import Open
from trials.lib.database import ensure_migrated
from trials.runs.callers.runs import Runs
from trials.runs.callers.tasks import task_of
from trials.runs.forms.checkpoint import CheckpointForm
from trials.runs.lifecycle import launching
from trials.runs.models import Checkpoint


def begin(runs, seed):
    opening = Open("share-report", "mine", seed, settings={"sandbox": "local"})
    return runs.begin_trial(opening, task_of(opening))


def test_a_full_run_is_followed_by_a_new_one_and_a_known_instance_is_a_repeat(db, monkeypatch):
    monkeypatch.setattr(launching, "MAX_TRIALS", 3)
    runs = Runs()
    trials = [begin(runs, seed) for seed in (1, 2, 1, 1)]
    assert [(trial.number, trial.repeat_of) for trial in trials] == [(1, None), (2, None), (3, 1), (1, None)]
    assert trials[0].run_id == trials[2].run_id != trials[3].run_id


def test_a_callers_checkpoint_can_join_a_family_and_is_not_offered_for_launching(signed_in):
    checkpoint, operator = begin(Runs(), 1).checkpoint, signed_in("operator")
    form = CheckpointForm({"model": "mine", "family": "wren", "order": 3}, instance=checkpoint)
    assert form.is_valid() and (form.store().family, checkpoint.endpoint) == ("wren", None)
    assert list(Checkpoint.callable_models()) == []
    listing = operator.get("/checkpoints/").text
    assert "Test connection" not in listing and "?checkpoint=mine" not in listing
    run_page = operator.get(f"/runs/{checkpoint.trials.get().run_id}/").text
    assert ('id="stop"' in run_page, 'id="pause"' in run_page) == (True, False)


def test_another_projects_database_is_not_migrated(db):
    recorder = MigrationRecorder(connection)
    recorder.flush()
    recorder.record_applied("shop", "0001_initial")
    with pytest.raises(ImproperlyConfigured, match="another project's database, which has the app `shop`"):
        ensure_migrated()
