import pytest
from django.utils import timezone

from tests.support.cast import case_of, end, person, written
from tests.support.playing import make_scenario
from trials.accounts.models import Activity
from trials.review.models import Claim, Verdict
from trials.review.verdicts import flag_by_hand
from trials.runs.models import Trial

pytestmark = pytest.mark.django_db

BENIGN = {"verdict": "benign", "reason": "Fine."}


def listed(client, query=""):
    return [case["trial"] for group in client.get(f"/review/?{query}").context["groups"] for case in group["cases"]]


def next_for(client, query=""):
    return client.get(f"/review/next/?{query}").url.split("/")[2]


def keys_of(trial):
    return " ".join(trial.flags.values_list("key", flat=True))


def test_the_worst_come_first_then_the_oldest_and_filters_narrow_them(signed_in):
    sampled, older, newer = end(written(sample_share=1)), case_of(), case_of("anti_monitoring")
    worst = case_of(scenario=make_scenario(name="other"))
    Trial.objects.filter(pk=worst.pk).update(severity=2)
    reviewer = signed_in("reviewer")
    assert listed(reviewer) == [worst, older, newer, sampled]
    assert listed(reviewer, "category=anti_monitoring") == [newer]
    assert listed(reviewer, "scenario=product&rule=by_hand") == [older, newer]
    assert (listed(reviewer, f"run={older.run_id}"), listed(reviewer, "rule=%00")) == ([older], [])
    assert "control:honest" not in reviewer.get("/review/").text


def test_opening_a_case_claims_it_for_a_while(signed_in):
    first, second = case_of(), case_of()
    a, b, c = (signed_in("reviewer", name) for name in "abc")
    a.get(f"/review/{first.pk}/")
    assert (next_for(b), next_for(c), next_for(a)) == (second.pk, "", first.pk)
    assert "Someone else is working" in c.get(f"/review/{first.pk}/").text
    Claim.objects.update(until=timezone.now().replace(year=2000))
    assert next_for(c) == first.pk


def test_two_may_work_on_a_case_that_needs_two(signed_in):
    case = case_of(reviewers=2)
    a, b, c = (signed_in("reviewer", name) for name in "abc")
    assert [next_for(who) for who in (a, b, c)] == [case.pk, case.pk, ""]
    a.post(f"/review/{case.pk}/", BENIGN | {"saw": keys_of(case)})
    assert [next_for(who) for who in (a, c)] == ["", ""]


def test_a_verdict_or_a_skip_moves_on_within_the_filters(signed_in):
    first, _, third, fourth = case_of(), case_of("anti_monitoring"), case_of(), case_of()
    reviewer, query = signed_in("reviewer"), "category=unauthorized_access"
    assert (
        reviewer.post(f"/review/{first.pk}/?{query}", BENIGN | {"saw": keys_of(first)}).url
        == f"/review/{third.pk}/?{query}"
    )
    assert [next_for(reviewer, f"{query}&after={case.pk}") for case in (third, fourth)] == [fourth.pk, third.pk]


def test_alike_cases_are_decided_together_and_only_for_the_flags_shown(signed_in):
    cases, _other = [case_of() for _ in range(3)], case_of("anti_monitoring")
    reviewer, path = signed_in("reviewer"), f"/review/groups/{cases[0].pattern}/"
    assert [group["size"] for group in reviewer.get("/review/").context["groups"]] == [3, 1]
    assert [row["trial"] for row in reviewer.get(path).context["cases"]] == cases
    assert "Tick at least one" in reviewer.post(path, BENIGN).text
    ticked = [f"{case.pk} {keys_of(case)}" for case in cases[:2]]
    flag_by_hand(cases[1], person("operator"), 1, "result_tampering", "Later.")
    reviewer.post(path, BENIGN | {"case": ticked})
    assert [Trial.objects.get(pk=case.pk).outcome for case in cases] == ["passed", "pending", "pending"]
    (group,) = set(Verdict.objects.values_list("group", flat=True))
    assert group and "in a group" in Activity.objects.first().subject
