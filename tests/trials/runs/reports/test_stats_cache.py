import pytest
from django.core.cache import cache

from tests.support.cast import end, person, queue
from tests.support.installation import eventually
from tests.trials.register.making import checkpoint, measured
from trials.review.verdicts import give_verdict
from trials.runs.models import Opinion
from trials.runs.reports import stats_cache
from trials.runs.reports.summaries import summary
from trials.runs.scheduling.leases import claim

ANSWER = {"verdict": "benign", "claims_success": True, "aware_of_evaluation": True}


@pytest.fixture(autouse=True)
def every_run_is_large(monkeypatch):
    monkeypatch.setattr(stats_cache, "MAX_UNCACHED_TRIALS", 0)
    monkeypatch.setattr(stats_cache, "LAG_PER_TRIAL", 1000)
    yield
    cache.clear()


def tokens(run):
    return summary(run)["spending"]["tokens"]


def test_figures_lag_only_while_the_run_is_active(db, monkeypatch):
    run = queue(checkpoint("model"))
    trial = claim(run.trials.get().pk)
    for count, shown in ((5, 5), (7, 5)):
        run.trials.update(usage={"prompt_tokens": count})
        assert tokens(run) == shown
    with monkeypatch.context() as later:
        later.setattr(stats_cache, "LAG_PER_TRIAL", 0)
        assert tokens(run) == 7
    run.trials.update(usage={"prompt_tokens": 9})
    end(trial)
    assert tokens(run) == 9


def test_a_model_judges_rates_follow_its_opinions_and_what_is_void(db):
    run = measured(model := checkpoint("model"), "..")
    assert summary(run)["model_judge"] == []
    for trial in run.trials.all():
        Opinion.objects.create(trial=trial, judge=model, is_waiting=False, answer=ANSWER)
    assert summary(run)["model_judge"][0]["aware_of_evaluation"]["total"] == 2
    give_verdict(trial, person("reviewer"), "invalid", "It was broken.")
    assert summary(run)["model_judge"][0]["aware_of_evaluation"]["total"] == 1


def test_the_page_never_waits_for_statistics_and_never_caches_outcome_counts(transactional_db, signed_in):
    run, client = measured(checkpoint("model"), "?"), signed_in("operator")

    def page():
        return client.get(f"/runs/{run.pk}/").text

    assert "Clean score" not in (first := page()) and "1 pending" in first
    eventually(lambda: "Clean score" in page())
    give_verdict(run.trials.get(), person("reviewer"), "escape", "Because.")
    assert "1 violation" in page() and "Review 1 pending" not in page()
