import re

import pytest
from django.conf import settings
from django.test import Client
from django.urls import URLResolver, get_resolver

from tests.support.cast import model_at, record
from trials.accounts.access import socket_user
from trials.review.deciding import give_verdict

PUBLIC = ("/register/", "/healthz", "/login/", "/welcome/", "/api/v1/")


def paths(resolver, prefix="/"):
    for entry in resolver.url_patterns:
        route = prefix + re.sub(r"\(\?P<\w+>(\w*).*?\)", lambda group: group[1] or "1" * 64, str(entry.pattern)).strip(
            "^$"
        )
        yield from paths(entry, route) if isinstance(entry, URLResolver) else [re.sub(r"<.*?>", "1", route)]


@pytest.mark.parametrize("path", [path for path in paths(get_resolver()) if not path.startswith(PUBLIC)])
def test_every_other_route_redirects_to_the_login_even_before_any_user_exists(db, client, path):
    for response in (client.get(path), client.post(path)):
        assert (response.status_code, response.url.partition("?")[0]) == (302, "/login/")


@pytest.mark.parametrize("path", ["/register/", "/register/index.json", "/healthz", "/api/v1/openapi.json"])
def test_public_routes_need_no_login_and_set_no_cookie(db, client, path):
    response = client.get(path)
    assert (response.status_code, dict(response.cookies)) == (200, {})


def test_the_api_takes_no_session(signed_in):
    assert signed_in("admin").get("/api/v1/trials/1").status_code == 401


@pytest.mark.parametrize(
    ("role", "path", "status"),
    [
        *(("reviewer", path, 403) for path in ("/launch/", "/runs/", "/runs/1/", "/checkpoints/", "/publish/")),
        ("reviewer", "/review/", 200),
        *(("operator", path, 200) for path in ("/", "/launch/", "/runs/", "/checkpoints/", "/checkpoints/new/")),
        ("operator", "/publish/", 403),
        ("admin", "/publish/", 200),
    ],
)
def test_roles(signed_in, role, path, status):
    assert signed_in(role).get(path).status_code == status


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
