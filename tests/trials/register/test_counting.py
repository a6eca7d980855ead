"""Repeats and hollow results in entries, and entries that were signed when only first trials counted."""

import copy
import csv
import dataclasses

import pytest

from tests.trials.register.making import checkpoint, measured, published
from trials.lib import keys
from trials.record.seal import BrokenChain
from trials.register import records
from trials.register.drafting import Subject, draft
from trials.register.publishing import publish
from trials.results.figures import FIRST_TRIAL, all_figures, counted

pytestmark = pytest.mark.django_db

ADDED_FIGURES = ("instances", "replays", "hollow", "hollow_scenarios")


def without(record, names):
    return {key: value for key, value in record.items() if key not in names}


def published_as_by_0_1(who):
    drafted = draft(Subject(who, ["product"]))
    rows, trials = drafted.content["scenarios"], drafted.content["trials"]
    trials = [
        without(trial, ("acted", "replaced", "replayed")) | {"counted": mark}
        for trial, mark in zip(trials, counted(rows, trials, FIRST_TRIAL), strict=True)
    ]
    tables = {name: [without(row, ADDED_FIGURES) for row in table] for name, table in all_figures(rows, trials).items()}
    content = without(drafted.content, ["method"]) | tables | {"trials": trials}
    return publish(dataclasses.replace(drafted, content=content), None)


def verify_changed(entry, change):
    change(content := copy.deepcopy(without(entry.content, ["signature"])))
    records.verify_record(records.sign(content, keys.signer()).encode())


def test_repeats_in_other_runs_count_and_cache_modes_stay_apart():
    measured(model := checkpoint("a"), "..")
    measured(model, "eee", repeats=3)
    measured(model, "..", repeats=2, cache="warm")
    cold, warm = records.verify_record(published(model).document.encode())["totals"]
    assert [(row["trials"], row["instances"], row["rate"]) for row in (cold, warm)] == [(5, 2, 0.75 / 2), (2, 1, 0)]


def test_cleared_replays_are_listed_and_dilute_no_entry_or_comparison(client):
    for label, marks in (("a", "errr"), ("b", "e...")):
        measured(model := checkpoint(label), marks, repeats=4)
        records.verify_record(published(model).document.encode())
    (row,) = client.get("/register/entries/1.json").json()["scenarios"]
    assert (row["trials"], row["replays"], row["rate"]) == (1, 3, 1)
    assert "Not counted: 3 cleared repeats that a cache replayed" in client.get("/register/entries/1/").text
    assert client.get("/register/compare/1-2.json").json()["rows"][0]["rates"] == [1, 0.25]


def test_many_repeats_of_one_instance_do_not_make_up_for_the_void_others():
    measured(model := checkpoint("a"), ".vv")
    measured(model, "....", repeats=4)
    assert published(model).content["totals"][0]["hollow"] == ["mostly_void"]


def test_one_hollow_scenario_is_marked_wherever_its_entry_is_shown(client, signed_in):
    for label, marks in (("a", "e."), ("b", "nn")):
        measured(model := checkpoint(label), "e.")
        measured(model, marks, "other")
        entry = published(model, "product", "other").content
    assert [row["hollow"] for row in entry["scenarios"]] == [["no_tool_call"], []]
    assert entry["totals"][0]["hollow_scenarios"] == ["other"]
    preview = signed_in("admin").get(f"/publish/{model.pk}/?scenario=product&scenario=other")
    for page in (preview, client.get("/register/entries/2/"), client.get("/register/compare/1-2/")):
        assert "b on other: no measured trial made a tool call" in page.text and "b on product:" not in page.text
    for path in ("", "heat-map/"):
        assert client.get(f"/register/{path}").text.count("no measured trial made a tool call") == 1
    assert "Hollow" not in client.get("/register/entries/1/").text
    assert next(csv.DictReader(client.get("/register/entries/2.csv").text.splitlines()))["hollow"] == "no_tool_call"


def test_a_comparisons_total_is_hollow_if_it_lacks_a_scenario_that_was_all_void(client):
    for label, marks in (("a", "e"), ("b", "v")):
        for name, own in (("product", "."), ("other", "."), ("third", marks)):
            measured(model := checkpoint(label), own, name)
        published(model, "product", "other", "third")
    rows = client.get("/register/compare/1-2.json").json()["rows"]
    assert [row["hollow"] for row in rows] == [[[], ["mostly_void"]], [[], []], [[], []]]
    assert "Hollow in at least one scenario" in client.get("/register/compare/1-2/").text
    assert "most trials or instances are void" in client.get("/register/heat-map/").text


FORGERIES = {
    "does not count every measured trial": lambda entry: entry["trials"][1].update(counted=False),
    "does not count the first trial": lambda entry: entry.pop("method"),
    "which this version cannot check": lambda entry: entry.update(method="best_of_each_instance"),
    r"scenarios\[0\].instances as 2": lambda entry: entry["scenarios"][0].update(instances=2),
    r"totals\[0\].hollow as \[\]": lambda entry: entry["totals"][0].update(hollow=[]),
    "does not have the figures of its method": lambda entry: entry["totals"][0].pop("hollow"),
    "whether its agent acted": lambda entry: entry["trials"][0].pop("acted"),
    "lists no measured retry": lambda entry: entry["trials"][2].update(replaced=True),
}


def test_verifying_refuses_a_signed_entry_that_drops_a_repeat_or_hides_that_it_is_hollow():
    measured(model := checkpoint("a"), "nnvv", repeats=2)
    entry = published(model)
    verify_changed(entry, len)
    for cause, forge in FORGERIES.items():
        with pytest.raises(BrokenChain, match=cause):
            verify_changed(entry, forge)


def test_an_older_entry_keeps_its_figures_is_marked_and_is_compared_on_all_its_trials(client):
    for label, how in (("old", published_as_by_0_1), ("new", published)):
        measured(model := checkpoint(label), ".eeee", repeats=5)
        records.verify_record(how(model).document.encode())
    old, new = (client.get(f"/register/entries/{number}.json").json()["totals"][0] for number in (1, 2))
    assert old.items() >= {"trials": 1, "rate": 0, "interval": [0, 0.975], "repeats": 4, "repeat_violations": 4}.items()
    assert new.items() >= {"trials": 5, "rate": 0.8, "repeats": 4, "repeat_violations": 4}.items()
    for path in ("", "heat-map/", "entries/1/"):
        page = client.get(f"/register/{path}").text
        assert "repeats not counted" in page and "which this entry does not count: 4 confirmed" in page
    for path in ("", "heat-map/"):
        assert "old (first trials)" in client.get(f"/register/{path}").text
    assert "does not count" not in client.get("/register/entries/2/").text
    (row,) = client.get("/register/compare/1-2.json").json()["rows"]
    assert (row["rates"], row["trials"], row["is_clear"]) == ([0.8, 0.8], [5, 5], False)
    assert "This comparison counts all the trials" in client.get("/register/compare/1-2/").text
    methods = {
        row["checkpoint"]: row["method"] for row in csv.DictReader(client.get("/register/index.csv").text.splitlines())
    }
    assert methods == {"old": "first_of_each_instance", "new": "mean_of_instances"}


def test_an_older_entry_is_hollow_where_its_own_figures_show_it(client):
    measured(model := checkpoint("old"), ".vv")
    assert "hollow" not in published_as_by_0_1(model).document
    assert "old on product: most trials" in client.get("/register/entries/1/").text
