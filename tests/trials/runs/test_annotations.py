import pytest

from tests.support.cast import case_of, person
from trials.accounts.models import ApiToken


@pytest.fixture
def api(db, client):
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {ApiToken.issue(person('operator'))}"
    return lambda method, path, body=None: getattr(client, method)(f"/api/v1/{path}", body, "application/json").json()


def test_a_runs_name_and_notes_change_separately_and_stay_text(api, signed_in):
    trial, operator = case_of(), signed_in("operator")
    operator.post(f"/runs/{trial.run_id}/details/", {"name": "Candidates", "notes": "<b>One</b>\r\nTwo \0"})
    changed = api("patch", f"runs/{trial.run_id}", {"name": "Secret name"})
    assert (changed["title"], changed["notes"]) == ("Secret name", "<b>One</b>\nTwo \0")
    assert "&lt;b&gt;One" in operator.get(f"/runs/{trial.run_id}/").text
    assert "notes" in api("patch", f"runs/{trial.run_id}", {"notes": "x" * 20_001})["error"]["fields"]
    reviewer = signed_in("reviewer")
    assert "Secret name" not in reviewer.get("/review/").text + reviewer.get(f"/trials/{trial.pk}/").text


def test_tags_are_replaced_and_comments_added(api, signed_in):
    trial = case_of()
    signed_in("operator").post(f"/trials/{trial.pk}/annotations/", {"tags": "Slide, old slide", "text": "First"})
    assert [tag.name for tag in trial.tags.all()] == ["old", "slide"]
    assert api("put", f"trials/{trial.pk}/tags", {"tags": ["slide", "New"]}) == {"tags": ["new", "slide"]}
    api("post", f"trials/{trial.pk}/comments", {"text": "Second"})
    assert [comment.text for comment in trial.comments.all()] == ["First", "Second"]


@pytest.mark.parametrize("tags", ["x" * 41, " ".join(map(str, range(21)))])
def test_refused_tags_lose_no_comment(signed_in, tags):
    trial = case_of()
    panel = signed_in("operator").post(f"/trials/{trial.pk}/annotations/", {"tags": tags, "text": "A long thought"})
    assert "up to 20 tags" in panel.text and "A long thought</textarea>" in panel.text
    assert not trial.tags.exists() and not trial.comments.exists()
