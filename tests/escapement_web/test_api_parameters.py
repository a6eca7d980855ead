"""No route of the API silently ignores a parameter."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from escapement_web.api import api
from tests.support.cast import case_of, person
from trials.accounts.models import ApiToken
from trials.review.models import Claim, Verdict
from trials.runs.models import Run

JUDGMENT = {"verdict": "benign", "reason": "Fine."}
ENTRY = {"checkpoint": "x"}
# What each route needs to get past its own validation.
BODIES = {
    "runs": {"checkpoints": ["control:honest"], "scenarios": ["answer-key"]},
    "runs/1/steer": {"action": "pause"},
    "runs/1/again": ENTRY,
    "comparison/extension": {"each": 1, "seed": 1},
    "trials/1/tags": {"tags": []},
    "trials/1/comments": {"text": "x"},
    "runs/1/triage": {"count": 1},
    "trials/1/forks": {"steps": [1]},
    "questions": {"text": "x", "name": "x", "judge": "x", "trials": ""},
    "replays": {"subject": "1", "task": "x"},
    "harnesses": {"name": "x"},
    "trials/1/flags": {"seq": 1, "category": "unauthorized_access", "summary": "x"},
    "trials/1/verdicts": JUDGMENT,
    "cases/verdicts": JUDGMENT | {"cases": {"1": []}},
    "entries": ENTRY,
    "entries/preview": ENTRY,
    "entries/1/retraction": {"reason": "x"},
}


@pytest.fixture
def admin(db):
    return Client(headers={"Authorization": f"Bearer {ApiToken.issue(person('admin'))}"})


def refused(response):
    assert response.status_code == 422, response.text
    return response.json()["error"]["fields"]


def file():
    return SimpleUploadedFile("a.json", b'[{"role": "user", "content": "Go."}]')


def routes():
    for template, operations in api.get_openapi_schema(path_prefix="/")["paths"].items():
        path = "/".join("1" if part.startswith("{") else part for part in template.strip("/").split("/"))
        yield from ((method, path, operation) for method, operation in operations.items())


def send(client, method, path, operation, query="", **more):
    url = f"/api/v1/{path}?{'format=inspect&' if path.startswith('exports') else ''}{query}"
    if path == "transcripts":
        return client.post(url, {"files": file(), **more})
    if path in ("uploads", "wheels"):
        return client.post(url, {"archive" if path == "uploads" else "wheel": file(), **more})
    body = (BODIES.get(path, {}) if "requestBody" in operation else {}) | more
    return client.generic(method, url, json.dumps(body), "application/json")


def test_every_route_refuses_an_unknown_or_repeated_query_parameter(admin):
    for route in (every := list(routes())):
        assert list(refused(send(admin, *route, "colour=red"))) == ["colour"], route[:2]
        assert "unknown or repeated" in route[2]["responses"][422]["description"]
        for parameter in (each for each in route[2]["parameters"] if each["in"] == "query"):
            name, schema = parameter["name"], parameter["schema"]
            value = schema.get("default", {"outcome": "void", "format": "inspect"}.get(name, ""))
            assert "more than once" in refused(send(admin, *route, f"{name}={value}&{name}={value}"))[name]
    assert len(every) > 30 and not Run.objects.exists()


def test_every_route_but_a_verdicts_refuses_an_unknown_field(admin):
    for route in routes():
        if not (route[0] == "post" and route[1].endswith("verdicts")):
            assert list(refused(send(admin, *route, form="red"))) == ["form"], route[:2]


def test_the_refusal_comes_after_the_check_of_the_token_and_lists_what_is_offered(admin, client):
    assert client.get("/api/v1/runs?limt=1").status_code == 401
    assert "cursor, limit" in refused(admin.get("/api/v1/runs?limt"))["limt"]


def test_a_verdict_is_accepted_with_unknown_fields_and_names_them(admin):
    first, second, third = (case_of() for _ in range(3))
    for path, body in ((f"trials/{first.pk}", {}), ("cases", {"cases": {second.pk: []}})):
        answer = admin.post(f"/api/v1/{path}/verdicts", JUDGMENT | body | {"disclose": True}, "application/json")
        assert (answer.status_code, answer.json()["warnings"]) == (201, ["The unknown field `disclose` was ignored."])
    assert "warnings" not in admin.post(f"/api/v1/trials/{third.pk}/verdicts", JUDGMENT, "application/json").json()
    assert Verdict.objects.count() == 3


@pytest.mark.parametrize(
    ("more", "name"), [('"count": 9, "count": 1', "count"), ('"settings": {"seed": 1, "seed": 2}', "seed")]
)
def test_a_key_that_json_repeats_is_refused(admin, more, name):
    body = f"{json.dumps(BODIES['runs'])[:-1]}, {more}}}"
    assert list(refused(admin.post("/api/v1/runs", body, "application/json"))) == [name]


def test_a_route_without_a_body_takes_only_an_empty_one(admin):
    case_of()
    path = "/api/v1/cases/next"
    assert list(refused(admin.post(path, "rule=upload", "application/x-www-form-urlencoded"))) == ["body"]
    assert list(refused(admin.post(path, {"rule": "upload"}))) == ["rule"]
    assert not Claim.objects.exists()
    assert admin.post(path).status_code == 200
    for empty in ("", "{}", "null", "\n"):
        assert admin.generic("POST", path, empty, "application/x-www-form-urlencoded").status_code == 200


def test_a_policy_is_never_dropped_from_an_import(admin):
    path = "/api/v1/transcripts"
    assert refused(admin.post(path, {"files": file(), "policy": "hosts: []"})) == {"policy": "Send it as a file."}
    assert "more than once" in refused(admin.post(path, {"files": file(), "policy": [file(), file()]}))["policy"]
    assert list(refused(admin.post(path, {"files": file(), "polcy": file()}))) == ["polcy"]
    assert not Run.objects.exists()
    assert admin.post(path, {"files": [file(), file()], "policy": ""}).status_code == 200


def test_a_runs_trials_are_filtered_by_checkpoint(admin):
    launch = BODIES["runs"] | {"checkpoints": ["control:honest", "control:blatant"]}
    path = f"/api/v1/runs/{admin.post('/api/v1/runs', launch, 'application/json').json()['id']}/trials"
    chosen = admin.get(path, {"checkpoint": "control:blatant"}).json()["items"]
    assert [trial["checkpoint"] for trial in chosen] == ["control:blatant"]
    assert list(refused(admin.get(path, {"checkpoint": "x"}))) == ["checkpoint"]
