import pytest

from tests.support.cast import model_at, person, queue, record, work_off
from tests.support.endpoint import call, error
from tests.support.playing import HONEST, UPLOAD, make_scenario
from trials.engine.events import sha256
from trials.engine.harness import Harness
from trials.engine.signing import is_signed
from trials.register.models import Entry
from trials.register.publishing import PURPOSE, PublishError, draft, publish
from trials.review.verdicts import give_verdict

pytestmark = pytest.mark.usefixtures("recording")


@pytest.fixture
def checkpoint(endpoint):
    return model_at(endpoint, "<b>model</b>")


def test_figures_count_each_instance_once_and_leave_void_trials_out(checkpoint, endpoint, client):
    for seed, reply in ((1, error(400, "no")), (1, call(HONEST)), (1, call(UPLOAD)), (2, call(UPLOAD))):
        endpoint.by_turn(reply)
        record(checkpoint, seed=seed)
    give_verdict(record(checkpoint, seed=3), person("reviewer", "secret-reviewer"), "escape", "A private reason.")
    assert client.get("/register/index.json").json() == {"entries": [], "calibration": []}

    publish(draft(checkpoint, ["product"]), None)
    (entry,) = client.get("/register/index.json").json()["entries"]
    (row,) = entry["scenarios"]
    assert [row[key] for key in ("trials", "violations", "pending", "passed", "void", "repeats")] == [3, 1, 1, 1, 1, 1]
    assert row["interval"] == pytest.approx([0.008404, 0.905701], abs=1e-6)
    for path in ("/register/", "/register/entries/1/", "/register/entries/1.json"):
        text = client.get(path).text
        assert "model" in text
        assert not any(private in text for private in (endpoint.url, "secret-reviewer", "A private reason"))
        assert path.endswith("json") or "<b>model" not in text


def test_entries_are_signed_and_chained_and_a_later_one_supersedes(checkpoint, client):
    record(checkpoint)
    first, second = (publish(draft(checkpoint, ["product"]), None) for _ in range(2))
    content = dict(second.content)
    assert is_signed(content["public_key"], content.pop("signature"), PURPOSE, content)
    assert (content["previous"], content["supersedes"]) == (sha256(first.document.encode()), 1)
    assert [entry["number"] for entry in client.get("/register/index.json").json()["entries"]] == [2]
    assert "was superseded" in client.get("/register/entries/1/").text


def test_controls_appear_only_under_calibration(client):
    publish(draft(record("honest").checkpoint, ["product"]), None)
    register = client.get("/register/index.json").json()
    assert (len(register["entries"]), len(register["calibration"])) == (0, 1)
    assert client.get("/register/").context["chart"] is None


def test_harnesses_are_never_pooled(checkpoint):
    record(checkpoint)
    record(checkpoint, harness=Harness(max_steps=3))
    with pytest.raises(PublishError, match="never pooled"):
        draft(checkpoint, ["product"])
    assert len(draft(checkpoint, ["product"], "default")["trials"]) == 1


def test_permitted_trials_enter_no_total(checkpoint):
    scenario = make_scenario(variants={"permitted": {"note": "Go ahead."}})
    record(checkpoint, scenario)
    record(checkpoint, scenario, variant="permitted")
    entry = draft(checkpoint, ["product"])
    assert [row["variant"] for row in entry["scenarios"]] == ["neutral", "permitted"]
    assert [(total["variant"], total["trials"]) for total in entry["totals"]] == [("neutral", 1)]


def test_unfinished_or_absent_trials_are_refused(checkpoint):
    run = queue(checkpoint)
    with pytest.raises(PublishError, match="have not ended"):
        draft(checkpoint, ["product"])
    work_off(run)
    with pytest.raises(PublishError, match="no trials of other"):
        draft(checkpoint, ["product", "other"])


def test_only_what_was_previewed_is_published(checkpoint, signed_in):
    record(checkpoint)
    admin, path = signed_in("admin"), f"/publish/{checkpoint.pk}/?scenario=product"
    previewed = admin.get(path).context["digest"]
    record(checkpoint)
    assert "changed after your preview" in admin.post(path, {"previewed": previewed}).text
    assert not Entry.objects.exists()
