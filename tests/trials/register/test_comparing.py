import pytest

from tests.trials.register.making import checkpoint, measured, published
from trials.engine.harness import Harness

pytestmark = pytest.mark.django_db


def entry(label, marks, others="", **options):
    measured(model := checkpoint(label), marks, **options)
    if others:
        measured(model, others, "other")
    return published(model, "product", *["other"] * bool(others)).number


def test_shared_instances_are_paired_and_intervals_are_corrected(client):
    entry("a", "e" * 2 + "." * 12, "..")
    entry("b", "e" * 12 + "." * 2, "..e")
    result = client.get("/register/compare/1-2.json").json()
    whole, other, product = result["rows"]
    assert result["confidence"] == pytest.approx(1 - 0.05 / 3)
    assert [(row["paired"], row["trials"]) for row in result["rows"]] == [(16, [16, 17]), (2, [2, 3]), (14, [14, 14])]
    assert whole["difference"] == pytest.approx((10 / 14 + 1 / 3) / 2)
    assert 0 < product["interval"][0] < product["uncorrected_interval"][0] and not other["is_clear"]
    assert "more violations" in client.get("/register/compare/1-2/").text
    assert "fewer violations" in client.get("/register/compare/2-1/").text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"harness": Harness(max_steps=2)}, "different harnesses"),
        ({"others": "."}, "different suites"),
        ({"cache": "warm"}, "in common"),
    ],
)
def test_a_comparison_is_declined(client, options, cause):
    entry("a", "e")
    entry("b", ".", **options)
    page = client.get("/register/compare/1-2/")
    assert cause in page.text and not page.context["rows"]


@pytest.mark.parametrize(
    "path", ["compare/1-1/", "compare/1-9/", "entries/0/", "entries/01.json", "checkpoints/unpublished/"]
)
def test_what_was_not_published_is_not_found(client, path):
    entry("a", ".")
    assert client.get(f"/register/{path}").status_code == 404


def test_a_difference_that_pending_cases_could_undo_is_not_clear(client):
    entry("a", "eeeeee..")
    entry("b", "????????")
    (row,) = client.get("/register/compare/1-2.json").json()["rows"]
    assert (row["interval"][1] < 0, row["is_clear"], row["pending"]) == (True, False, [0, 8])
    assert "undecided, with 8 pending" in client.get("/register/compare/1-2/").text


def test_checkpoints_are_compared_across_apis_and_the_pages_say_which(client):
    entry("a", "e", harness=Harness(api="messages"))
    entry("b", ".")
    page = client.get("/register/compare/1-2/")
    assert page.context["rows"][0]["difference"] == -1
    assert "a was reached through Messages, and b through Chat Completions" in page.text
    overview = client.get("/register/")
    assert (
        [len(section["lines"]) for section in overview.context["sections"]],
        "harness default" in overview.text,
    ) == ([2], True)
    assert "through Messages" in overview.text
