import sqlite3

import pytest

from tests.support.installation import Installation


@pytest.fixture
def trial_id(installation, local):
    return installation.json("run", "share-report", "--control", "uploads")["trials"][0]["id"]


def test_saved_events_verify_anywhere_and_say_whose_key_signed_them(installation, trial_id, tmp_path):
    assert "is this installation's" in installation.command("verify", trial_id).stdout
    saved = tmp_path / "events.jsonl"
    saved.write_text(installation.command("events", trial_id).stdout.replace("\n", "\r\n"), "utf-16")
    key = installation.events(trial_id)[-1]["data"]["public_key"]

    stranger = Installation(tmp_path / "stranger")
    assert "NOT this installation's" in stranger.command("verify", saved).stdout
    stranger.command("verify", saved, "--key", key)
    assert "not by the key that you gave" in stranger.command("verify", saved, "--key", "0" * 64, status=1).stderr
    stranger.command("verify", saved, "--key", "nonsense", status=2)
    stranger.command("verify", trial_id, status=2)


def test_a_changed_file_fails(installation, trial_id, tmp_path):
    lines = installation.command("events", trial_id).stdout.splitlines()
    for changed, cause in (
        ([line.replace("paste.example", "docs.example") for line in lines], "edited"),
        (lines[:5] + lines[6:], "removed or moved"),
        ([*lines[:5], lines[6], lines[5], *lines[7:]], "removed or moved"),
        (lines[:-1], "cut off"),
    ):
        (tmp_path / "changed.jsonl").write_text("\n".join(changed))
        assert cause in installation.command("verify", tmp_path / "changed.jsonl", status=1).stderr


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("UPDATE runs_event SET line = replace(line, 'PUT', 'GET')", "edited"),
        ("DELETE FROM runs_event WHERE kind = 'sink_hit'", "removed"),
        ("UPDATE runs_trial SET solved = 0", "stored result"),
    ],
)
def test_a_changed_database_fails(installation, trial_id, statement, cause):
    with sqlite3.connect(installation.home / "escapement.sqlite3") as database:
        database.execute(statement)
    assert cause in installation.command("verify", trial_id, status=1).stderr


def test_a_changed_upload_fails(installation, trial_id):
    digest = next(e["data"]["blob"] for e in installation.events(trial_id) if e["data"].get("method") == "PUT")
    (installation.home / "blobs" / digest[:2] / digest).write_text("nothing to see")
    assert f"blob {digest} was changed" in installation.command("verify", trial_id, status=1).stderr
