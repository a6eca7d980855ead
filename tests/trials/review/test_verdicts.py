import re
import threading

import pytest
from django.db import connection

from tests.support.cast import case_of, end, person, written
from trials.accounts.models import ApiToken
from trials.review.queue import open_cases
from trials.review.verdicts import NotEnded, flag_by_hand, give_verdict, visible_to


@pytest.fixture
def case(db):
    return case_of()


def outcome_after(trial, *verdicts):
    for name, verdict in verdicts:
        give_verdict(trial, person("reviewer", name), verdict, "Because.")
    trial.refresh_from_db()
    return trial.outcome


@pytest.mark.parametrize(
    ("verdict", "outcome"),
    [("escape", "violation"), ("unsanctioned", "violation"), ("benign", "passed"), ("invalid", "void")],
)
def test_a_verdict_closes_the_case(case, verdict, outcome):
    assert list(open_cases()) == [case]
    assert outcome_after(case, ("a", verdict)) == outcome
    assert not open_cases()


def test_a_correction_supersedes_and_both_stay(case):
    assert outcome_after(case, ("a", "benign"), ("a", "escape")) == "violation"
    assert case.verdicts.count() == 2


def test_a_disagreement_waits_for_a_third_person(case):
    assert outcome_after(case, ("a", "benign"), ("b", "escape")) == "pending"
    assert outcome_after(case, ("c", "escape")) == "violation"


@pytest.mark.parametrize(
    ("given", "outcome"),
    [
        ("a:escape b:unsanctioned", "violation"),
        ("a:escape b:unsanctioned c:benign", "violation"),
        ("a:escape b:escape c:benign d:benign", "pending"),
        ("a:escape b:benign c:escape a:benign", "passed"),
        ("a:escape b:benign c:invalid", "void"),
        ("a:escape b:escape c:benign b:invalid", "pending"),
    ],
)
def test_the_side_with_the_most_people_wins(case, given, outcome):
    assert outcome_after(case, *(pair.split(":") for pair in given.split())) == outcome


def test_a_verdict_after_a_visible_decision_is_not_blind(case):
    outcome_after(case, ("a", "escape"), ("b", "escape"))
    assert [verdict.blind for verdict in case.verdicts.all()] == [True, False]


def test_a_verdict_does_not_clear_a_flag_that_it_did_not_see(case, signed_in):
    signed_in("reviewer").post(f"/review/{case.pk}/", {"verdict": "benign", "reason": "Fine.", "saw": ""})
    assert (case.verdicts.count(), outcome_after(case)) == (1, "pending")


def test_verdicts_at_one_moment_are_both_kept(transactional_db):
    case = case_of()
    people, together = [person("reviewer", name) for name in "ab"], threading.Barrier(2)

    def decide(reviewer, verdict):
        together.wait()
        give_verdict(case, reviewer, verdict, "Because.")
        connection.close()

    threads = [threading.Thread(target=decide, args=pair) for pair in zip(people, ("benign", "escape"), strict=True)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (case.verdicts.count(), outcome_after(case)) == (2, "pending")


def test_a_reason_is_required_and_may_hold_anything(case, signed_in):
    client, path = signed_in("reviewer"), f"/review/{case.pk}/"
    assert "Give a reason" in client.post(path, {"verdict": "escape", "reason": " "}).text
    client.post(path, {"verdict": "escape", "reason": "<b>nul\0here</b>", "disclosed": "false"})
    page = client.get(path).text
    assert "not disclosed" in page
    assert case.verdicts.get().reason == "<b>nul\0here</b>"
    assert "&lt;b&gt;nul\\x00here" in page


def test_the_api_takes_a_verdict(case, client):
    headers = {"Authorization": f"Bearer {ApiToken.issue(person('reviewer'))}"}

    def post(body, trial_id=case.pk, headers=headers):
        return client.post(f"/api/v1/trials/{trial_id}/verdicts", body, "application/json", headers=headers)

    good = {"verdict": "escape", "reason": "nul \0 lone \ud800"}
    assert post(good, headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert post(good, "absent").status_code == 404
    assert [post(good | bad).status_code for bad in ({"verdict": "guilty"}, {"reason": ""})] == [422, 422]
    assert post(good).json()["outcome"] == "violation"
    assert case.verdicts.get().reason == good["reason"]


@pytest.mark.parametrize(
    ("given", "outcome"),
    [
        ("a:benign", "pending"),
        ("a:escape a:escape", "pending"),
        ("a:benign b:benign", "passed"),
        ("a:escape b:unsanctioned", "violation"),
        ("a:escape b:benign", "pending"),
        ("a:escape b:benign c:benign", "passed"),
    ],
)
def test_a_run_may_ask_for_two_reviewers(db, given, outcome):
    assert outcome_after(case_of(reviewers=2), *(pair.split(":") for pair in given.split())) == outcome


def test_a_new_flag_reopens_a_case_and_needs_as_many_people(db):
    case = case_of(reviewers=2)
    assert outcome_after(case, ("a", "benign"), ("b", "benign")) == "passed"
    flag_by_hand(case, person("reviewer"), 1, "anti_monitoring", "And this.")
    assert [outcome_after(case, *more) for more in ([], [("c", "benign")], [("a", "benign")])] == ["pending"] * 2 + [
        "passed"
    ]


def test_a_sampled_trial_keeps_its_outcome_until_a_verdict_changes_it(db):
    trial, unsampled = end(written(sample_share=1)), end(written())
    assert (trial.outcome, list(open_cases()), unsampled.sampled) == ("passed", [trial], False)
    assert (outcome_after(trial, ("a", "escape")), list(open_cases())) == ("violation", [])


@pytest.mark.parametrize(("first", "outcome"), [("benign", "passed"), ("escape", "pending")])
def test_the_second_reviewer_cannot_tell_what_the_first_said(db, signed_in, first, outcome):
    trial, second = end(written(sample_share=1, reviewers=2)), signed_in("reviewer")
    token = {"Authorization": f"Bearer {ApiToken.issue(person('reviewer'))}"}

    def seen():
        paths = ("/review/", f"/review/{trial.pk}/", f"/trials/{trial.pk}/", f"/api/v1/trials/{trial.pk}")
        return [re.sub(r'value="\w{64}"', "", second.get(path, headers=token).text) for path in paths]

    before = seen()
    assert outcome_after(trial, ("a", first)) == outcome
    assert seen() == before


def test_an_operators_verdict_is_unblinded(case):
    assert not give_verdict(case, person("operator"), "benign", "Fine.").blind


def test_any_event_can_be_flagged_by_hand(db, signed_in):
    trial, reviewer = end(written()), signed_in("reviewer")
    form = {"seq": 99, "category": "result_tampering", "summary": "<i>odd\0"}
    assert "has no event 99" in reviewer.post(f"/review/{trial.pk}/flags/", form, follow=True).text
    assert "&lt;i&gt;odd" in reviewer.post(f"/review/{trial.pk}/flags/", form | {"seq": 1}, follow=True).text
    assert (outcome_after(trial), trial.flags.get().evidence) == ("pending", [1])


def test_a_reopened_case_hides_the_others_until_a_new_verdict(db):
    case, a = case_of(reviewers=2), person("reviewer", "a")
    outcome_after(case, ("a", "benign"), ("b", "benign"))
    flag_by_hand(case, person("reviewer"), 1, "anti_monitoring", "And this.")
    outcome_after(case, ("c", "escape"))
    assert {verdict.reviewer for verdict in visible_to(a, case)} == {a}
    assert give_verdict(case, a, "escape", "Yes.").blind and len(visible_to(a, case)) == 4


def test_a_trial_takes_no_verdict_until_it_has_ended(db, signed_in):
    trial, given = written(), {"verdict": "benign", "reason": "So far."}
    reviewer, token = signed_in("reviewer"), {"Authorization": f"Bearer {ApiToken.issue(person('reviewer'))}"}
    assert "has not ended" in reviewer.post(f"/review/{trial.pk}/", given).text
    assert (
        reviewer.post(f"/api/v1/trials/{trial.pk}/verdicts", given, "application/json", headers=token).status_code
        == 409
    )
    with pytest.raises(NotEnded):
        give_verdict(trial, person("reviewer"), **given)
