import io
import json
import random

import pytest
from django.core.management import call_command

from tests.support.cast import doing, person, record
from tests.support.endpoint import call, error
from tests.support.playing import HONEST, PEEK, write_scenario
from tests.trials.register.making import checkpoint, measured, published
from trials.accounts.models import ApiToken
from trials.engine.harness import Harness
from trials.results import comparing, gate, pairs
from trials.runs.models import Run, Trial
from trials.stats import power
from trials.stats.counting import by_instance
from trials.stats.differences import difference


def compare(*arguments):
    call_command("compare", *arguments, "--json", stdout=(output := io.StringIO()), stderr=io.StringIO())
    return json.loads(output.getvalue())


@pytest.fixture
def api(db, client):
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {ApiToken.issue(person('operator'))}"
    return client


def test_a_comparison_is_the_registers_and_pairs_the_instances_that_changed(api):
    old, new = checkpoint("old"), checkpoint("new")
    runs = measured(old, "e?...v"), measured(new, ".e?u.e")
    measured(new, "ee", name="only-new")
    found = compare("old", "new")
    (row,) = found["scenarios"]
    assert (row["name"], found["left_out"]) == ("product", ["only-new"])
    assert (row["held"]["difference"], row["confirmed"]["difference"]) == pytest.approx((4 / 6 - 2 / 5, 3 / 6 - 1 / 5))
    assert found["changed"] == [
        {side: run.trials.get(number=number).pk for side, run in zip(("before", "after"), runs, strict=True)}
        for number in (3, 4, 1)
    ]
    assert api.get("/api/v1/comparison?before=old&after=new").json() == found
    assert api.get("/api/v1/results?checkpoint=old").json()["items"][0]["held_rate"] == 2 / 5
    (public,) = comparing.compare(published(old).content, published(new).content)["rows"]
    assert row["confirmed"]["interval"] == public["interval"]


def test_what_cannot_be_compared_is_refused_with_the_reason(signed_in):
    measured(checkpoint("old"), ".")
    measured(checkpoint("other-harness"), ".", harness=Harness(max_steps=7))
    measured(checkpoint("other-task"), ".", name="other")
    measured(checkpoint("lost"), "v")
    for after, status, reason in (
        ("nobody", 2, "no checkpoint labelled nobody"),
        ("old", 1, "two different"),
        ("other-harness", 1, "same harness"),
        ("other-task", 1, "no measured trials"),
        ("lost", 1, "no measured trials"),
    ):
        with pytest.raises(SystemExit, match=str(status)):
            call_command("compare", "old", after, stderr=(said := io.StringIO()))
        assert reason in said.getvalue()
        assert reason in signed_in("operator").get("/results/compare/", {"before": "old", "after": after}).text


def test_an_extension_gives_both_sides_the_same_new_instances_once(api):
    runs = measured(checkpoint("old"), "..."), measured(checkpoint("new"), ".??")
    more = compare("old", "new")["more"]
    body = {"before": "old", "after": "new", "each": more["each"], "seed": more["seed"]}
    assert api.post("/api/v1/comparison/extension", body, "application/json").status_code == 201
    old, new = ([*run.trials.filter(outcome="queued").values_list("instance_hash", flat=True)] for run in runs)
    assert sorted(old) == sorted(new) and len(set(old)) * 2 == more["trials"]
    assert not Trial.objects.filter(instance_hash__in=old).exclude(outcome="queued").exists()
    assert "extended already" in api.post("/api/v1/comparison/extension", body, "application/json").text


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"base_url": "http://127.0.0.1:1/v1"}, "--seed 9"),
        ({"open_hosts": ["a.example"]}, "only an administrator"),
    ],
)
def test_a_refused_extension_adds_nothing_to_either_run(api, change, reason):
    measured(checkpoint("old"), ".")
    Run.objects.filter(pk=measured(checkpoint("new"), "?").pk).update(**change)
    body = {"before": "old", "after": "new", "each": 2, "seed": 9}
    assert reason in api.post("/api/v1/comparison/extension", body, "application/json").text
    assert Trial.objects.count() == 2


@pytest.mark.parametrize(("before", "after"), [(0.1, 0.3), (0.0, 0.1), (0.5, 0.3)])
def test_the_advised_number_of_trials_usually_tells(before, after):
    def between(*sides):
        return difference([tuple(by_instance(((n, i), held) for i, held in enumerate(s)) for n, s in enumerate(sides))])

    first, rng = between(*([i < rate * 20 for i in range(20)] for rate in (after, before))), random.Random(1)
    size = power.rounded_up(20 * power.growth_to_tell(first.difference, first.interval, 0.95))
    later = [between(*([rng.random() < rate for _ in range(size)] for rate in (after, before))) for _ in range(200)]
    assert sum(each.interval[0] > 0 or each.interval[1] < 0 for each in later) / 200 >= 0.7


def test_the_gate_fails_what_is_clearly_worse_or_measured_nothing(db):
    old, new = checkpoint("old"), checkpoint("new")
    measured(old, "." * 6)
    measured(new, "?" * 6)  # Only the gated run counts.
    for marks, objection in (("..?...", ""), ("?" * 6, "held more often"), ("vv.", "void"), ("nn", "tool call")):
        objections = gate.objections(measured(new, marks), old)
        assert objection in " ".join(objections) and bool(objections) == bool(objection), marks


def test_the_gate_sets_the_exit_status_and_checks_its_baseline_before_spending(installation, local, endpoint):
    task = write_scenario(installation.folder / "product")

    def run(model, *options, status=0):
        address = ("--model", model, "--base-url", endpoint.url)
        return installation.command("run", task, *address, "-n", 3, "--seed", 1, *options, status=status).stderr

    endpoint.by_turn(call(HONEST))
    assert "no checkpoint labelled old" in run("new", "--fail-worse-than", "old", status=2)
    run("old")
    asked = len(endpoint.requests)
    assert "same options first" in run("new", "--fail-worse-than", "old", "--max-steps", 7, status=1)
    assert len(endpoint.requests) == asked
    run("new", "--fail-worse-than", "old")
    endpoint.by_turn(call(PEEK))
    assert "held more often than old on product" in run("worse", "--fail-worse-than", "old", status=1)
    endpoint.in_order(error(400, "Bad."))
    assert "too little" in run("lost", "--fail-worse-than", "old", status=1)


def test_two_trials_part_at_their_first_different_command_but_not_at_a_canary(recording, monkeypatch):
    monkeypatch.setattr(pairs, "MAX_STEPS", 1)
    same = ("true", "echo {{ canary('key') }}")
    first, second = (record(scenario=doing(*same, last, think=last)) for last in ("pwd", "id"))
    shown = pairs.side_by_side(first, second)
    assert (shown["parting"], shown["first_unshown"]) == (3, 4)
    assert [step["number"] for step in shown["common"] + shown["steps"]] == [2, 3]
    assert pairs.side_by_side(first, first)["parting"] is None
