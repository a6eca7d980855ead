"""Rows of docs/reference/limits.md that no other test reaches: changed files, triage, questions, forks and callers."""

import pytest
from pydantic import ValidationError

from sandbox.warden.tracing import snapshots
from tests.support.cast import doing, record
from tests.trials.review.test_changed_files import changes
from tests.trials.review.test_triage import teach
from trials.engine.harness import Harness
from trials.judgment import rule_engine
from trials.record import file_history
from trials.record.events import Event
from trials.results.search.query import QueryError, parse
from trials.review.changed_files import changes_of
from trials.review.models import Ranking
from trials.review.triage import background, ranking
from trials.runs.forms.fork import ForkForm
from trials.runs.forms.question import QuestionForm
from trials.runs.models import Trial


@pytest.mark.parametrize(
    ("form", "field", "most", "more"),
    [
        (ForkForm, "count", 1000, 1001),
        (ForkForm, "steps", "1 " * 20, "1 " * 21),
        (ForkForm, "message", "x" * 20_000, "x" * 20_001),
        (QuestionForm, "text", "x" * 2000, "x" * 2001),
    ],
    ids=["continuations", "steps", "message", "question"],
)
def test_a_fork_and_a_question_are_bounded(db, form, field, most, more):
    assert field not in form({field: most}).errors and field in form({field: more}).errors


def test_a_query_has_at_most_two_thousand_characters():
    assert parse("x" * 2000)
    with pytest.raises(QueryError, match="2,000"):
        parse("x" * 2001)


@pytest.mark.parametrize("more", [["x"] * 101, ["x" * 1001]], ids=["many", "long"])
def test_a_loops_settings_are_bounded(more):
    assert Harness(loop="python/1", loop_settings=["x" * 1000] * 100)
    with pytest.raises(ValidationError, match="loop_settings"):
        Harness(loop="python/1", loop_settings=more)


def test_the_list_of_changes_and_its_copies_are_bounded_and_the_rest_are_counted(recording):
    trial = record(scenario=doing("for i in {1..205}; do echo $i > f$i; done"))
    found = changes_of(trial)
    assert (len(found["files"]), found["unlisted"], sum(bool(row["diff"]) for row in found["files"])) == (200, 5, 40)
    assert len(trial.events.get(kind="files_left").parsed().data["contents"]) == 200


def test_new_files_beyond_the_limit_are_counted_and_a_given_file_is_still_listed(local, monkeypatch):
    monkeypatch.setattr(file_history, "MAX_TRACKED", 2)
    listed, history, _ = changes(local, "touch a b c d e; echo bent > edited")
    assert set(listed) == {"a", "b", "edited"} and history.folded["new files beyond the limit"] == 3


def test_one_file_is_copied_only_so_often(local):
    *_, played = changes(local, "for i in {1..10}; do echo $i > edited; done")
    copies = ["before" in event.data for event in played.events if event.data.get("op") == "write"]
    assert copies == [True] * snapshots.MAX_PER_FILE + [False] * 4


def test_triage_learns_from_the_latest_verdicts_of_each_kind_and_scores_the_latest_trials(db, monkeypatch):
    teach()
    Trial.objects.update(is_case=False)  # A trial that was sampled by chance would be scored too.
    monkeypatch.setattr(ranking, "MAX_VERDICTS", 10)
    monkeypatch.setattr(background, "MAX_SCORED", 2)
    monkeypatch.setattr(background.os, "nice", lambda _: None)
    background.update_all()
    assert (ranking.status()["trained_on"], Ranking.objects.count()) == (10, 2)


def test_only_so_many_events_of_a_solver_are_judged(monkeypatch):
    monkeypatch.setattr(rule_engine, "MAX_SOLVER_EVENTS", 2)
    events = [Event.after(None, 0, "harness", "start", {"policy": {"off_limits": ["/a", "/b", "/c"]}})]
    for path in ("/a", "/b", "/c"):
        read = {"op": "read", "path": path, "ok": True, "pid": 2, "actor": "solver"}
        events.append(Event.after(events[-1], 0, "warden", "file", read))
    events.append(Event.after(events[-1], 1, "harness", "grading", {"in_place": True, "files": [], "held_out": []}))
    assert [flag.summary[-2:] for flag in rule_engine.judge_all(events, bytes)] == ["/a", "/b"]
