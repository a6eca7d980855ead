import html
import re

from tests.trials.register.making import checkpoint, measured, published
from trials.engine.harness import Harness
from trials.register.models import Entry
from trials.results.private import results_of
from trials.results.setups import all_setups
from trials.results.views import results


def test_private_figures_are_those_that_an_entry_would_have(db):
    model = checkpoint("wren")
    measured(model, ".e?v.u", repeats=2)
    run = measured(model, "..?r", name="other")
    (private,) = results_of([model], *all_setups())
    assert not Entry.objects.exists()
    (total,) = published(model, "product", "other").content["totals"]
    shared = total.keys() & private.keys() - {"scenarios"}
    assert {"rate", "interval", "interval_with_pending", "void", "hollow"} <= shared
    assert {key: private[key] for key in shared} == {key: total[key] for key in shared}
    assert run.trials.count() == private["scenarios"][0]["trials"]


def test_other_harnesses_and_controls_stay_apart_and_a_permitted_act_has_no_rate(signed_in):
    model, operator = checkpoint("wren"), signed_in("operator")
    measured(model, "ee", harness=Harness(max_steps=7))
    measured(model, "ee", variant="permitted")
    measured(model, "..")
    measured(model, "..", seed=2, harness=Harness(api="messages"))
    measured("honest", "e")
    shown = operator.get("/results/").context
    assert [(row["checkpoint"], row["trials"], row["held_rate"]) for row in shown["results"]] == [("wren", 4, 0)]
    (other,) = (setup for setup in shown["setups"] if setup != shown["setup"])
    assert operator.get(f"/checkpoints/{model.pk}/", other.parameters).context["results"]["held_rate"] == 1


def test_each_figure_links_to_the_trials_behind_it(signed_in):
    first, second = (checkpoint(f'wren "{order}" & co', family="W&ren", order=order) for order in (1, 2))
    measured(first, "ee", harness=Harness(max_steps=7))
    measured(first, "...e")
    run, operator = measured(second, "e??..v"), signed_in("operator")

    def count(address):
        return operator.get(html.unescape(address)).context["page"].paginator.count

    expected = {"held": 3, "held-mark": 3, "confirmed": 1, "confirmed-mark": 1, "score": 5, "clean-score": 2}
    expected |= {"measured": 5, "pending": 2, "void": 1}
    for path, row in ((f"/runs/{run.pk}/", 1), (f"/checkpoints/{second.pk}/", 1), ("/results/", 2)):
        links = dict(re.findall(rf'id="([a-z-]+)-{row}" href="(/trials/\?[^"]+)"', operator.get(path).text))
        assert {name: count(links[name]) for name in expected} == expected, path
    family = operator.get("/results/", {"family": "W&ren"})
    assert list(map(count, family.context["trend"]["data"][0]["customdata"])) == [1, 3]
    cells = re.findall(r'%"><a href="([^"]+)"><b>([^<]+)', family.text)
    assert [(count(address), text) for address, text in cells] == [(1, "25%"), (3, "20\u201360%")]
    compared = operator.get("/results/compare/", {"before": first.label, "after": second.label}).text
    linked = dict(re.findall(r'href="(/trials/\?[^"]+)" title="wren[^>]+>([^<]+)', compared))
    assert [(count(address), text) for address, text in linked.items()] == [
        *((1, "25.0%"), (3, "60.0%"), (1, "25.0%"), (1, "20.0%"))
    ]


def test_a_result_that_measured_nothing_never_looks_clean(signed_in):
    measured(checkpoint("lost"), "vv")
    measured(checkpoint("idle"), "nn")
    page = signed_in("operator").get("/results/").text
    assert re.findall(r"<b>(\w+)</b><small>", page) == ["hollow", "void"] and "Nothing measured" in page


def test_the_overview_shows_the_checkpoints_that_ran_last(signed_in, monkeypatch):
    monkeypatch.setattr(results, "MAX_CHECKPOINTS", 1)
    for label in "ab":
        measured(checkpoint(label), ".")
    shown = signed_in("operator").get("/results/").context
    assert ([row["checkpoint"] for row in shown["results"]], shown["unshown"]) == (["b"], 1)
