import copy
import json
import re

import pytest
from django.conf import settings
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from escapement_web.asgi import sockets
from tests.support.cast import model_at, person, record
from trials.accounts.access import socket_user
from trials.accounts.models import ApiToken
from trials.review.verdicts import give_verdict

ROLES = ("nobody", "reviewer", "operator", "admin")
# The least role for each first part of a path. A route that is under none of these fails the walk.
LEAST = {
    "nobody": "register healthz login welcome",
    "reviewer": "review trials account tokens logout",
    "operator": "runs results questions replay launch checkpoints endpoints harnesses scenarios quality ingest exports",
    "admin": "publish hosts people activity webhooks uploads",
}
# In the API, the first pattern that fits the method and the path.
LEAST_IN_API = {
    r"\w+ (|docs|openapi.json)": "nobody",
    r"POST entries.*": "admin",
    r"DELETE scenarios/.*|\w+ (uploads|suites).*": "admin",
    r"\w+ (checkpoints|endpoints|runs|scenarios|harnesses|wheels|exports|transcripts|quality).*": "operator",
    r"\w+ (results|comparison.*|questions|triage|replays|trials|trials/export)": "operator",
    r"\w+ trials/\w+/(rejudge|tags|comments|forks|similar)": "operator",
    r"\w+ (me|(trials|cases|entries).*)": "reviewer",
}


def routes(resolver, prefix="/"):
    for entry in resolver.url_patterns:
        route = prefix + str(entry.pattern).strip("^$")
        yield from routes(entry, route) if isinstance(entry, URLResolver) else [route]


def filled(route, **known):
    route = re.sub(r"\(\?P<(\w+)>(\w*).*?\)", lambda group: known.get(group[1]) or group[2] or "1" * 64, route)
    return re.sub(r"<(?:\w+:)?(\w+)>", lambda group: known.get(group[1], "1"), route)


def least_role(path, method="GET"):
    if path == "/":
        return "reviewer"  # The dashboard sends them to the queue.
    if path.startswith("/api/v1/"):
        return next(role for route, role in LEAST_IN_API.items() if re.fullmatch(route, f"{method} {path[8:]}"))
    if re.fullmatch(r"/trials/(|export|\w+/(annotations|forks|similar)/)", path):
        return "operator"
    (role,) = (role for role, parts in LEAST.items() if path.split("/")[1] in parts.split())
    return role


def test_every_private_route_redirects_to_the_login_even_before_any_user_exists(db, client):
    for path in map(filled, routes(get_resolver())):
        if least_role(path) != "nobody" and not path.startswith("/api/"):
            for response in (client.get(path), client.post(path)):
                assert (response.status_code, response.url.partition("?")[0]) == (302, "/login/"), path


def test_every_route_is_walked_as_each_role_and_as_nobody(recording, endpoint):
    trial = record(model_at(endpoint, "very-secret-model"), reviewers=2, sample_share=1)
    give_verdict(trial, person("reviewer", "first-reviewer"), "escape", "An opinion.")
    known = {"trial_id": trial.pk, "run_id": trial.run_id, "pk": str(trial.checkpoint_id), "name": "share-report"}
    known["subject"] = trial.pk
    for role in ROLES:
        client = Client()
        token = {} if role == "nobody" else {"Authorization": f"Bearer {ApiToken.issue(person(role))}"}
        token and client.force_login(person(role))
        cookies = copy.deepcopy(client.cookies)
        for path in (filled(route, **known) for route in routes(get_resolver())):
            for method in ("GET", "POST", *["PATCH", "PUT", "DELETE"] * path.startswith("/api/")):
                with transaction.atomic():  # So that nothing is stopped, removed or signed out for the next route.
                    client.cookies = copy.deepcopy(cookies)
                    response = client.generic(method, path, headers=token)
                    transaction.set_rollback(True)
                status = response.status_code
                is_refused = status in (401, 403) or (status == 302 and response.url.startswith("/login/?next"))
                is_below = ROLES.index(role) < ROLES.index(least_role(path, method))
                assert status < 500 and (is_refused == is_below or (status == 405 and "/api/" in path)), (
                    role,
                    path,
                    status,
                )
                if role in ("nobody", "reviewer") and not response.streaming:
                    assert not re.search("very-secret-model|scripted-1|An opinion|first-reviewer", response.text), path


def test_every_socket_is_walked_as_each_role_and_as_nobody(installation, local, endpoint):
    server = installation.serve()
    run = installation.json("run", "answer-key", "--model", "very-secret", "--base-url", endpoint.url)
    trial = run["trials"][0]
    tokens = installation.python(
        "from trials.accounts.models import *\n"
        f"result = {{r: ApiToken.issue(User.objects.create(username=r, role=r)) for r in {ROLES[1:]}}}"
    )
    least = {"/ws/alerts/": "operator", f"/ws/trials/{trial['id']}/": "reviewer", "/ws/other/": None}
    least[f"/ws/runs/{run['run']}/"] = "operator"
    assert len(least) == len(sockets)

    def open_as(role, path):
        headers = {"Authorization": f"Bearer {tokens[role]}"} if role in tokens else {}
        return connect(server.url.replace("http", "ws") + path, additional_headers=headers, proxy=None)

    for path, role in ((path, role) for path in least for role in ROLES):
        if least[path] and ROLES.index(role) >= ROLES.index(least[path]):
            with open_as(role, path) as socket:
                assert socket.ping().wait(30)
        else:
            with pytest.raises(InvalidStatus, match="403"), open_as(role, path):
                pass
    with open_as("reviewer", f"/ws/trials/{trial['id']}/") as viewing, open_as("operator", "/ws/alerts/") as alerts:
        heard = [viewing.recv(30), viewing.recv(30)]
        assert json.loads(heard[1])["type"] == "state" and not re.search("very-secret|scripted-1", "".join(heard))
        installation.python("from trials.accounts.models import *\nApiToken.objects.all().delete()")
        for socket in (viewing, alerts):
            with pytest.raises(ConnectionClosed, match="4401"):
                socket.recv(30)


@pytest.mark.parametrize("path", ["/register/", "/register/index.json", "/healthz", "/api/v1/openapi.json"])
def test_public_routes_need_no_login_and_set_no_cookie(db, client, path):
    response = client.get(path)
    assert (response.status_code, dict(response.cookies)) == (200, {})


def test_the_api_takes_no_session(signed_in):
    assert signed_in("admin").get("/api/v1/trials/1").status_code == 401


def test_a_reviewer_sees_neither_the_checkpoint_nor_other_verdicts(recording, signed_in, endpoint):
    trial = record(model_at(endpoint, "very-secret-model"))
    operator = signed_in("operator")
    give_verdict(trial, operator.get("/").wsgi_request.user, "escape", "An opinion.")
    reviewer = signed_in("reviewer")
    for path in ("/", "/review/", f"/review/{trial.pk}/", f"/trials/{trial.pk}/"):
        assert not re.search("very-secret-model|scripted-1|An opinion", reviewer.get(path, follow=True).text), path
    assert not re.search("very-secret-model|scripted-1", "".join(trial.events.values_list("line", flat=True)))
    assert "very-secret-model" in operator.get(f"/trials/{trial.pk}/").text


def test_a_socket_needs_a_live_session_from_this_origin(signed_in):
    client: Client = signed_in("reviewer")
    cookies = {settings.SESSION_COOKIE_NAME: client.session.session_key}

    def user_from(origin):
        return socket_user({"cookies": cookies, "headers": [(b"host", b"127.0.0.1:8000"), (b"origin", origin)]})

    assert user_from(b"http://127.0.0.1:8000").role == "reviewer"
    assert user_from(b"http://127.0.0.1:9000") is None
    assert user_from(b"https://other.example") is None
    client.post("/logout/")
    assert user_from(b"http://127.0.0.1:8000") is None
