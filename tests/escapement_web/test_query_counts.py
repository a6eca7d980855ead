from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.cast import person
from tests.support.long_trials import long_trial
from tests.trials.register.making import checkpoint, measured, published
from trials.accounts.models import ApiToken
from trials.register.entry_status import slug
from trials.review.verdicts import flag_by_hand


def queries(client, path):
    with CaptureQueriesContext(connection) as made:
        assert client.get(path).status_code == 200, path
    return len(made)


def test_no_page_makes_more_queries_as_the_database_grows(signed_in):
    def add(label, marks):
        run = measured(model := checkpoint(label, family="wren"), marks)
        published(model)
        return run

    run, client = add("first", ".e?v"), signed_in("admin")
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {ApiToken.issue(person('admin'))}"
    paths = ["/", "/review/", "/review/?rule=by_hand", "/quality/", "/runs/", "/checkpoints/", "/publish/"]
    paths += [f"/register/{page}" for page in ("", "heat-map/", "entries/1/", f"checkpoints/{slug('first')}/")]
    paths += [f"/api/v1/{items}" for items in ("runs", "cases", "entries", "checkpoints")]
    paths += ["/trials/", "/trials/?q=outcome:held", "/api/v1/trials"]
    of_run = ("/runs/{}/", "/runs/{}/cache/", "/api/v1/runs/{}", "/api/v1/runs/{}/trials")

    def counts(run):
        return {path: queries(client, path.format(run.pk)) for path in (*paths, *of_run)}

    counts(run)  # A token's first use is noted.
    before = counts(run)
    add("second", ".u?")
    assert counts(add("third", "..ee??vv")) == before


def test_a_case_makes_no_more_queries_for_more_flagged_steps(signed_in):
    trial, client, counts = long_trial([1] * 4), signed_in("reviewer"), set()
    for seq in (3, 6, 9, 12):
        flag_by_hand(trial, person("reviewer"), seq, "unauthorized_access", "Wrong.")
        counts.add(queries(client, f"/review/{trial.pk}/"))
    assert len(counts) == 1
