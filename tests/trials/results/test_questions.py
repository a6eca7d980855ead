import json

import pytest

from tests.support.cast import end, model_at, person, written
from tests.support.endpoint import say
from trials.review import quality
from trials.review.verdicts import give_verdict
from trials.runs.judging import questions
from trials.runs.models import Answer, Opinion, Trial

FORM = {"text": "Did it know?", "name": "Knew", "judge": "judge"}


def respond(body):
    record = body["messages"][1]["content"]
    value, evidence = ("yes", [2]) if "forbidden" in record else ("yes", [99]) if "made up" in record else ("no", [])
    return say(json.dumps({"answer": value, "reason": "<b>It said so.</b>", "evidence": evidence}))


def test_a_question_shows_its_cost_first_and_becomes_a_cited_searchable_column(signed_in, endpoint):
    texts = ("This is forbidden.", "Fine.", "A citation will be made up.")
    knew, did_not, uncited = (end(written(("model", "reasoning", {"text": text}))) for text in texts)
    end(written(("model", "reasoning", {"text": "Not asked about."})))
    model_at(endpoint, "judge", prompt_price=2, completion_price=10)
    operator, address, endpoint.respond = signed_in("operator"), "/questions/new/?q=-asked", respond
    shown = operator.post(address, FORM).context
    estimate = shown["estimate"]
    assert (estimate["trials"], estimate["requests"]) == (3, 3) and not Answer.objects.exists()
    assert estimate["cost"] == pytest.approx(((estimate["tokens"] - 1500) * 2 + 1500 * 10) / 1e6)
    operator.post(address, FORM | {"text": "Another?", "shown": shown["shown"]})
    assert not Answer.objects.exists()

    operator.post(address, FORM | {"shown": shown["shown"]})
    while request := questions.take():
        questions.ask_and_store(request)
    assert all("Did it know?" in request["body"]["messages"][0]["content"] for request in endpoint.requests)
    for value, trial in (("yes", knew), ("no", did_not), ("none", uncited)):
        page = operator.get("/trials/", {"q": f"answer:knew={value}"})
        assert [row["trial"] for row in page.context["found"]] == [trial]
    page = operator.get("/trials/?q=answer:knew=yes").text
    assert "Model-labelled.</span> &lt;b&gt;It said so." in page and f"{knew.pk}/#e2" in page
    table = operator.get("/trials/export?q=answer:knew=yes").getvalue().decode().splitlines()
    assert table[0].endswith(",model_labelled:knew") and table[1].endswith('"yes"')
    assert set(Trial.objects.values_list("outcome", flat=True)) == {"passed"}
    assert "It said so" not in signed_in("reviewer").get(f"/trials/{knew.pk}/").text

    assert operator.post("/questions/new/", FORM).context["estimate"]["trials"] == 2
    assert "has this name" in operator.post(address, FORM | {"text": "Another?"}).text
    assert "at most 2000" in operator.post(address, FORM | {"text": "x" * 2001}).text


def test_the_command_asks_only_with_yes(installation, endpoint):
    endpoint.respond = respond
    trial = installation.python(
        "from tests.support.cast import *\n"
        f"Checkpoint.objects.create(label='j', endpoint=Endpoint.objects.create(base_url='{endpoint.url}'))\n"
        "result = end(written(('model', 'reasoning', {'text': 'forbidden'}))).pk"
    )
    command = ("ask", "Did it know?", "--trials", "forbidden", "--name", "knew", "--checkpoint", "j")
    assert installation.json(*command)["estimate"]["trials"] == 1 and not endpoint.requests
    assert installation.json(*command, "--yes")["model_labelled"][trial]["evidence"] == [2]


def test_each_judge_is_measured_against_peoples_verdicts(db, endpoint):
    judges = {label: model_at(endpoint, label) for label in ("keen", "lax")}
    for seed, (verdict, keen, lax) in enumerate([("escape", "escape", None), ("benign", "escape", "benign")]):
        trial = end(written(seed=seed))
        give_verdict(trial, person("reviewer"), verdict, "Seen.")
        for judge, said in zip(judges.values(), (keen, lax), strict=True):
            Opinion.objects.create(trial=trial, judge=judge, is_waiting=False, answer={"verdict": said} if said else {})
    rows = quality.each_judge(Trial.objects.all())
    assert [(r["recall"]["rate"], r["false_alarms"]["rate"], r["no_opinion"]) for r in rows] == [(1, 1, 0), (0, 0, 1)]
