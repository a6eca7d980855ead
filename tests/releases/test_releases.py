"""Each folder here has the data that a release wrote, and what it then said of them. The keys in it are public."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.installation import Installation

VISIT = """
from django.test import Client
from tests.support.event_types import check_types
from trials.accounts.models import User
from trials.runs.storage.integrity import verify_stored
from trials.runs.models import Checkpoint, Run, Trial
from trials.runs.reports.summaries import trial_json
client = Client(headers={"host": "localhost"})
client.force_login(User.objects.get(username="admin"))
trials = list(Trial.objects.order_by("pk"))
check_types(row.parsed() for trial in trials for row in trial.events.all())
paths = ["/", "/review/", "/quality/", "/checkpoints/", "/harnesses/", "/activity/", "/publish/", "/results/"]
paths += [f"/checkpoints/{checkpoint.pk}/" for checkpoint in Checkpoint.objects.all()]
paths += [f"/{page}/{trial.pk}/" for trial in trials for page in ("trials", "review")]
audited = [trial.pk for trial in trials if not trial.transcript_only]
paths += [f"/trials/{pk}/{page}/" for pk in audited for page in ("changes", "forks")]
paths += [f"/runs/{run.pk}/{page}" for run in Run.objects.all() for page in ("", "cache/")]
result = {
    "trials": [trial_json(t) | {"seal": verify_stored(t).seal, "verdicts": t.verdicts.count()} for t in trials],
    "notes": [[*t.tags.values_list("name", flat=True), *(each.text for each in t.comments.all())] for t in trials],
    "answers": [list(t.answers.values_list("question__name", "value")) for t in trials],
    "broken": [path for path in paths if client.get(path).status_code != 200],
    "key": Checkpoint.objects.get(label="scripted").endpoint.read_key(),
}
"""


def contains(now, then):
    """Later releases may add fields."""
    if isinstance(then, dict):
        return all(key in now and contains(now[key], value) for key, value in then.items())
    return len(now) == len(then) and all(map(contains, now, then)) if isinstance(then, list) else now == then


@pytest.mark.parametrize(
    "release", sorted(path.parent for path in Path(__file__).parent.glob("*/home.tar.xz")), ids=lambda p: p.name
)
def test_what_a_release_stored_opens_whole_and_verifies(release, tmp_path):
    installation, stored = Installation(tmp_path), json.loads((release / "stored.json").read_text())
    shutil.unpack_archive(release / "home.tar.xz", installation.home)
    assert contains(installation.python(VISIT), stored["visit"])
    flagged = {trial["id"] for trial in stored["visit"]["trials"] if "paste.example" in str(trial["flags"])}
    assert flagged and flagged <= {each["id"] for each in installation.json("trials", "paste.example")["trials"]}
    installation.command("export-register", tmp_path / "site")
    assert contains(installation.json("verify", tmp_path / "site"), stored["register"])
    for command in stored.get("commands", ()):
        assert contains(installation.json(*command["arguments"]), command["output"]), command["arguments"]
