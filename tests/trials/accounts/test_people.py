from django.test import Client

from tests.support.cast import case_of, person
from trials.accounts.models import ApiToken, OneTimeLink, User
from trials.register.drafting import Subject, draft
from trials.register.publishing import publish
from trials.review.verdicts import give_verdict

PASSWORD = "a long and unusual phrase"


def set_password(link, password=PASSWORD):
    (client := Client()).post(link, {"new_password1": password, "new_password2": password})
    return client


def sign_in(name, password):
    return Client().post("/login/", {"username": name, "password": password}).status_code


def test_an_invitation_works_once_and_gives_its_role(signed_in):
    admin = signed_in("admin")
    link = admin.post("/people/", {"name": "ana", "role": "reviewer"}).context["link"]
    ana = set_password(link)
    assert (ana.get("/review/").status_code, ana.get("/runs/").status_code, Client().get(link).status_code) == (
        200,
        403,
        404,
    )
    admin.post(f"/people/{User.objects.get(username='ana').pk}/", {"action": "role", "role": "operator"})
    assert ana.get("/runs/").status_code == 200
    assert "already exists" in admin.post("/people/", {"name": "ana", "role": "admin"}).text


def test_switching_someone_off_ends_their_sessions_tokens_and_links(signed_in):
    theirs, user = signed_in("operator"), person("operator")
    token, link = ApiToken.issue(user), OneTimeLink.issue(user)
    admin = signed_in("admin")
    admin.post(f"/people/{user.pk}/", {"action": "off"})
    admin.post(f"/people/{user.pk}/", {"action": "link"})
    assert (theirs.get("/").status_code, ApiToken.owner_of(token), Client().get(link).status_code) == (302, None, 404)


def test_the_last_administrator_stays(signed_in):
    answer = signed_in("admin").post(
        f"/people/{person('admin').pk}/", {"action": "role", "role": "reviewer"}, follow=True
    )
    assert "leave no administrator" in answer.text


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(db):
    here, elsewhere = set_password(OneTimeLink.issue(person("reviewer"))), Client()
    elsewhere.force_login(person("reviewer"))
    form = {"action": "password", "new_password1": "another odd phrase", "new_password2": "another odd phrase"}
    assert "entered incorrectly" in here.post("/account/", form | {"old_password": "wrong"}).text
    here.post("/account/", form | {"old_password": PASSWORD})
    assert (here.get("/review/").status_code, elsewhere.get("/review/").status_code) == (200, 302)


def test_five_wrong_passwords_lock_one_name_until_a_new_link(signed_in):
    for name in ("ana", "bo"):
        set_password(OneTimeLink.issue(person("reviewer", name)))
    assert [sign_in("ana", "wrong") for _ in range(5)] == [200] * 4 + [429]
    assert (sign_in("ana", PASSWORD), sign_in("bo", PASSWORD), sign_in("a\0b", "x")) == (429, 302, 200)
    signed_in("admin").post(f"/people/{person('reviewer', 'ana').pk}/", {"action": "link"})
    assert sign_in("ana", PASSWORD) == 302


def test_a_token_is_shown_once_and_revoked_by_its_owner_or_an_administrator(signed_in):
    owner = signed_in("reviewer")
    first, second = (owner.post("/account/", {"action": "token", "name": "ci"}).context["secret"] for _ in range(2))
    assert first not in owner.get("/account/").text and ApiToken.owner_of(first)
    paths = [f"/tokens/{token.pk}/revoke/" for token in ApiToken.objects.all()]
    assert signed_in("operator").post(paths[0]).status_code == 404
    owner.post(paths[0]), signed_in("admin").post(paths[1])
    assert (ApiToken.owner_of(first), ApiToken.owner_of(second)) == (None, None)


def test_the_log_says_who_launched_decided_and_published(signed_in):
    trial = case_of(by=person("operator"))
    give_verdict(trial, person("reviewer"), "escape", "Because.")
    publish(draft(Subject(trial.checkpoint, ["product"])), person("admin"))
    rows = signed_in("admin").get("/activity/").context["page"]
    assert [(row.user.role, row.action) for row in rows] == [
        ("admin", "published"),
        ("reviewer", "decided"),
        ("operator", "launched"),
    ]
