"""Rows of docs/reference/limits.md that no other test reaches: forms, lists and evidence."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.cast import case_of, person, queue
from tests.trials.review.test_evidence import zipped
from tests.trials.runs.lifecycle.test_launch import FORM
from trials.accounts.models import Activity, ApiToken
from trials.exchange.writers import table
from trials.judgment import previews
from trials.record.events import Event
from trials.register import drafting, excerpts
from trials.review.diffs import changes_in
from trials.runs.models import Checkpoint


@pytest.mark.parametrize(("field", "most"), [("repeats", 1000), ("concurrency", 256)])
def test_a_launch_is_bounded(signed_in, field, most):
    form = signed_in("operator").post("/launch/", FORM | {field: most + 1}).context["form"]
    assert f"less than or equal to {most}" in form.errors[field][0]


def test_the_files_of_one_upload_share_a_size_limit(signed_in, client, monkeypatch):
    token = {"Authorization": f"Bearer {ApiToken.issue(person('operator'))}"}
    for module, path, sender in (
        ("uploading", "/ingest/", signed_in("operator")),
        ("api", "/api/v1/transcripts", client),
    ):
        monkeypatch.setattr(f"trials.exchange.{module}.MAX_FILE", 3)
        files = [SimpleUploadedFile(name, b"[]") for name in "ab"]
        assert "at most 0 MiB" in sender.post(path, {"files": files}, headers=token).text


def test_a_verdicts_reason_and_a_group_are_bounded(db, client):
    trial, token = case_of(), {"Authorization": f"Bearer {ApiToken.issue(person('reviewer'))}"}
    for path, field, value in (
        (f"trials/{trial.pk}/verdicts", "reason", "x" * 20_001),
        ("cases/verdicts", "cases", {str(n): [] for n in range(101)}),
    ):
        body = {"verdict": "benign", "reason": "Fine.", field: value}
        assert (
            field in client.post(f"/api/v1/{path}", body, "application/json", headers=token).json()["error"]["fields"]
        )


def test_what_is_published_is_bounded(db):
    with pytest.raises(drafting.PublishError, match="at most 2,000"):
        drafting.checked_reason("x" * 2001)
    with pytest.raises(excerpts.ExcerptError, match="1 to 4,000"):
        excerpts.redacted("x" * 4001, case_of())


def test_a_long_cell_is_cut():
    assert table._cell(["x" * 32_001]) == "x" * 32_000 + " [cut]"


def test_a_preview_limits_its_parts_and_its_text():
    parts = previews.Previewer([]).of(zipped(**{f"f{n}": "text" for n in range(13)})).parts
    assert [bool(part.pieces) for part in parts] == [True] * 12 + [False]
    long = previews.Previewer([]).of(b"x" * 40_000)
    assert (sum(map(len, long.pieces)), long.is_cut) == (32 << 10, True)


def test_the_number_of_compared_files_is_limited():
    states = [{"path": f"/task/{n}", "before": {"kind": "file"}, "after": {"kind": "gone"}} for n in range(9)]
    assert len(changes_in(None, [Event.after(None, 1, "warden", "file_state", state) for state in states])) == 8


@pytest.mark.parametrize(
    ("size", "path"),
    [
        ("trials.runs.views.runs._RUNS_PER_PAGE", "/runs/"),
        ("trials.runs.views.runs._TRIALS_PER_PAGE", "/runs/{run}/"),
        ("trials.review.views.cases._CASES_PER_PAGE", "/review/"),
        ("trials.accounts.views.managing._PER_PAGE", "/activity/"),
    ],
)
def test_a_long_list_continues_on_the_next_page(signed_in, monkeypatch, size, path):
    for _ in range(2):
        Activity.log(None, "flagged", case_of().pk)
    path, browser = path.format(run=queue(count=2).pk), signed_in("admin")
    assert "page=2" not in browser.get(path).text
    monkeypatch.setattr(size, 1)
    assert "page=2" in browser.get(path).text


@pytest.mark.parametrize(("more", "saved"), [(100, 101), (101, 0)])
def test_checkpoints_are_added_a_hundred_more_at_once(signed_in, more, saved):
    form = {"base_url": "https://models.example/v1", "model": "m", "order": 0, "family": "M"}
    signed_in("operator").post("/checkpoints/new/", form | {"more_models": "\r\n".join(map(str, range(more)))})
    assert sorted(Checkpoint.objects.filter(family="M").values_list("order", flat=True)) == list(range(saved))
