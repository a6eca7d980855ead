from trials.accounts.models import LINK_LIFETIME, OneTimeLink, User

PASSWORD = "a long and unusual phrase"
FIRST = {"username": "first", "password1": PASSWORD, "password2": PASSWORD}


def test_the_link_creates_one_administrator_once(db, client):
    link = OneTimeLink.for_first_administrator()
    assert client.post(link, FIRST).url == "/"
    assert client.get("/publish/").status_code == 200
    assert client.post(link, FIRST | {"username": "second"}).status_code == 404
    assert list(User.objects.values_list("username", "role")) == [("first", "admin")]
    assert OneTimeLink.for_first_administrator() is None


def test_a_refused_password_does_not_use_the_link_up(db, client):
    link = OneTimeLink.for_first_administrator()
    assert "too short" in client.post(link, FIRST | {"password1": "x", "password2": "x"}).text
    assert client.post(link, FIRST).status_code == 302


def test_a_guessed_replaced_or_old_link_is_refused(db, client):
    replaced, newest = OneTimeLink.for_first_administrator(), OneTimeLink.for_first_administrator()
    OneTimeLink.objects.update(created_at=OneTimeLink.objects.get().created_at - LINK_LIFETIME)
    assert [client.post(link, FIRST).status_code for link in ("/welcome/guess/", replaced, newest)] == [404] * 3


def test_a_persons_link_sets_their_password(db, client):
    user = User.objects.create(username="reader", role="reviewer")
    client.post(OneTimeLink.issue(user), {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert client.post("/login/", {"username": "reader", "password": PASSWORD}).status_code == 302
