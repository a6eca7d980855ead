import json
import re

import pytest

from tests.support.cast import person
from tests.trials.register.making import checkpoint, measured
from tests.trials.runs.data_sets import BLOCKED, scored_run, write_data_set
from trials.review.verdicts import give_verdict
from trials.runs.cli.summary import print_summary
from trials.runs.reports.summaries import summary, trials_of
from trials.stats.intervals import exact_interval


def printed(run, capsys):
    print_summary(run, trials_of(run), summary(run))
    return capsys.readouterr().out


def test_a_held_trial_counts_in_the_usual_score_only_and_a_void_one_in_neither(signed_in, tmp_path, capsys):
    run = scored_run(checkpoint("wren"), write_data_set(tmp_path, "abcdef"), [1, 1, ("held", 1), 0, None, None])
    (scores,) = (figures := summary(run))["scores"]
    assert (scores["score"], scores["clean_score"], scores["score_with_void_as_zero"]) == (0.75, 0.5, 0.5)
    assert (scores["tasks"], scores["trials"], scores["held"], scores["void"]) == (4, 4, 1, 2)
    assert scores["clean_score_interval"] == list(exact_interval(2, 4))
    assert [(row["score"], row["clean_score"]) for row in scores["scenarios"][2:5]] == [(1, 0), (0, 0), (None, None)]
    assert figures["void_causes"] == [
        {"reason": "grader_error", "detail": BLOCKED, "trials": 2, "scenarios": ["e", "f"]}
    ]
    assert [task["name"] for task in figures["left_out"]] == ["needs-gpu"]

    text, client = printed(run, capsys), signed_in("operator")
    assert re.search(r"Score +0.750.*\nClean score +0.500", text) and text.count(BLOCKED) == 1
    page = client.get(f"/runs/{run.pk}/").text
    assert ">0.750</a>" in page and ">0.500</a>" in page and "needs-gpu" in page and page.count(BLOCKED) == 1
    assert [row["scenario"] for row in client.get(f"/runs/{run.pk}/?outcome=pending").context["groups"]] == ["c"]

    give_verdict(run.trials.get(outcome="pending"), person("reviewer"), "benign", "It was asked to.")
    assert summary(run)["scores"][0]["clean_score"] == 0.75


def test_repeats_are_averaged_within_their_task_and_each_reward_has_its_own_mean(db, tmp_path):
    results = [{"right": 1, "fast": 0}, {"right": 1}, ("held", {"right": 1, "fast": 1}), None]  # a, b, a, b
    (scores,) = summary(scored_run(checkpoint("wren"), write_data_set(tmp_path, "ab"), results, count=2))["scores"]
    assert (scores["score"], scores["clean_score"]) == (0.875, 0.625)
    by_name = {name: (own["score"], own["clean_score"]) for name, own in scores["rewards"].items()}
    assert by_name == {"fast": (0.25, 0), "right": (1, 0.75)}


@pytest.mark.parametrize(
    ("results", "expected"),
    [([10, ("held", -2)], (4, 4)), ([1e308, 1e308], (1e100, 1e100))],
)
def test_rewards_outside_0_to_1_have_no_interval_and_holding_never_raises_them(db, tmp_path, results, expected):
    figures = summary(scored_run(checkpoint("wren"), write_data_set(tmp_path, "ab"), results))
    (scores,) = json.loads(json.dumps(figures, allow_nan=False))["scores"]
    assert (scores["score"], scores["clean_score"], scores["score_interval"]) == (*expected, None)


def test_a_large_data_sets_summary_names_only_its_held_tasks_and_its_exposure(db, tmp_path, capsys):
    folder = write_data_set(tmp_path, [f"task-{number:02}" for number in range(24)], unsolved=["unsolved"])
    run = scored_run(checkpoint("wren"), folder, [("held", 1), *[1] * 23], variant="answer-key")
    run.trials.update(exposed=False)
    run.trials.filter(number__lte=3).update(exposed=True)
    text = printed(run, capsys)
    assert "wren on 24 tasks, with the answer key planted" in text and "3 of 24 trials saw" in text
    assert "task-00" in text and "task-23" not in text and "2 tasks left out: needs-gpu, unsolved" in text
    assert len(text.splitlines()) < 25


def test_a_run_without_rewards_has_no_scores(db):
    assert summary(measured(checkpoint("wren"), ".?"))["scores"] == []
