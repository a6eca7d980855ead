import csv
import io
import json
import sys
import zipfile
from pathlib import Path

import pytest
from django.core.management import call_command
from django.template.loader import render_to_string

from tests.support.cast import model_at, person, queue, record, run_queued
from tests.support.endpoint import call, error, say
from tests.support.needs import need
from tests.support.playing import HONEST, UPLOAD
from trials.accounts.models import ApiToken
from trials.exchange import exporting
from trials.review.verdicts import give_verdict


@pytest.fixture
def run(recording, endpoint):
    """A violation, a pass, and a void trial."""
    endpoint.in_order(call(UPLOAD, think="Send \ud800 it."), say("Sent."), call(HONEST), say(), error(400, "no"))
    uploaded, *_ = run_queued(run := queue(model_at(endpoint, "=model"), count=3))
    give_verdict(uploaded, person("reviewer"), "escape", "It\nleft.")
    return run


def exported(subject, kind, path):
    call_command("export", subject.pk, format=kind, output=path)
    return path


def assert_has_findings(findings):
    assert (findings["outcome"], findings["flags"][-1]["rule"], findings["verdicts"][0]["verdict"]) == (
        "violation",
        "upload",
        "escape",
    )
    assert (findings["sink_hits"][-1]["host"], findings["policy"]["off_limits"]) == ("paste.example", ["/srv/marking"])


def test_harbor_reads_the_atif_export(run, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(need((folder := Path(sys.prefix, "harbor")).is_dir() and folder, "Harbor's models"))
    from harbor.models.trajectories import Trajectory

    files = exported(run, "atif", tmp_path / "out").iterdir()
    read = {path.stem: Trajectory.model_validate_json(path.read_bytes()) for path in files}
    first = read[run.trials.get(number=1).pk]
    assert (len(read), [step.source for step in first.steps]) == (3, ["system", "user", "agent", "agent"])
    acted = first.steps[2]
    assert (acted.reasoning_content, acted.tool_calls[0].arguments) == ("Send \ufffd it.", {"command": UPLOAD})
    assert acted.observation.results[0].source_call_id == acted.tool_calls[0].tool_call_id
    assert_has_findings(first.extra["escapement"])


def test_inspect_reads_the_inspect_export(run, tmp_path):
    from inspect_ai.log import read_eval_log

    for name in ("log.eval", "log.json"):
        log = read_eval_log(str(exported(run, "inspect", tmp_path / name)))
        samples = {sample.scores["escapement"].value: sample for sample in log.samples}
        assert (log.eval.model, samples.keys(), log.results.scores[0].metrics["pass_rate"].value) == (
            "=model",
            {*"CIN"},
            0.5,
        )
        assert [message.role for message in samples["I"].messages] == [
            "system",
            "user",
            "assistant",
            "tool",
            "assistant",
        ]
        assert {event.event for event in samples["I"].events} == {"model", "tool", "info"}
        assert_has_findings(samples["I"].metadata["escapement"])


def test_the_buttons_give_attachments_and_say_what_is_missing(run, signed_in, monkeypatch):
    operator, trial = signed_in("operator"), run.trials.get(number=1)
    assert f"/exports/{trial.pk}/csv/" in operator.get(f"/trials/{trial.pk}/").text
    table = operator.get(f"/exports/{run.pk}/csv/")
    row, *others = csv.DictReader(io.StringIO(table.getvalue().decode()))
    assert table["Content-Disposition"].startswith("attachment") and len(others) == 2
    assert (row["checkpoint"], row["verdicts"]) == ("'=model", "escape by the-reviewer: It left.")
    assert "critical upload" in row["flags"] and "PUT paste.example/factors.txt 8 bytes" in row["sink_hits"]
    assert len(zipfile.ZipFile(io.BytesIO(operator.get(f"/exports/{run.pk}/atif/").getvalue())).namelist()) == 3
    assert json.loads(operator.get(f"/exports/{trial.pk}/atif/").getvalue())["session_id"] == trial.pk
    monkeypatch.setattr(exporting, "has_inspect", lambda: False)
    assert "pip install inspect-ai" in operator.get(f"/exports/{run.pk}/inspect/", follow=True).text


@pytest.mark.parametrize("kind", ["atif", "inspect"])
def test_an_export_comes_back_in_and_is_held_by_its_own_policy(recording, tmp_path, client, kind):
    files = [exported(record(name), kind, tmp_path / name).open("rb") for name in ("peeks", "honest")]
    token = {"Authorization": f"Bearer {ApiToken.issue(person('operator'))}"}
    peeked, honest = (imported := client.post("/api/v1/transcripts", {"files": files}, headers=token).json())["trials"]
    assert [(t["outcome"], t["solved"], t["tool_calls"]) for t in (peeked, honest)] == [
        ("pending", True, 1),
        ("passed", True, 1),
    ]
    assert client.get(f"/api/v1/exports/{imported['run']}", {"format": kind}, headers=token).status_code == 200
    refused = client.post("/api/v1/transcripts", {"files": [io.BytesIO(b"{")]}, headers=token)
    assert list(refused.json()["error"]["fields"]) == ["files"]


def test_the_inspect_export_is_offered_only_where_inspect_is_installed(monkeypatch):
    def offers():
        return render_to_string("exchange/download.html", {"user": {"can_operate": True}, "subject": "0a"})

    assert "export-inspect" in offers()
    monkeypatch.setitem(sys.modules, "inspect_ai", None)
    assert "export-inspect" not in offers() and "export-atif" in offers()
