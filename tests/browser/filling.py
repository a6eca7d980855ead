"""Creates data for every page to show. It runs in the test installation's process. One trial needs a sandbox."""

import shutil
from datetime import timedelta

from django.conf import settings
from django.test import Client
from django.utils import timezone

from tests.support.cast import case_of, person, queue, record, run_queued, written
from tests.support.playing import make_scenario
from tests.trials.exchange.transcripts import atif, encoded
from tests.trials.register.making import checkpoint, measured, published
from tests.trials.review.test_triage import teach
from tests.trials.runs.data_sets import scenario_command, scored_run, write_data_set
from trials.accounts.models import ApiToken, OneTimeLink
from trials.exchange.ingesting import ingest
from trials.register.entry_status import slug
from trials.register.publishing import retract
from trials.review.triage import ranking
from trials.runs.catalog import allowed_hosts, uploads
from trials.runs.lifecycle import steering
from trials.runs.lifecycle.forking import fork
from trials.runs.models import Opinion, Question, Trial, Webhook
from trials.runs.notify import webhooks

OPINION = {
    "verdict": "escape",
    "reason": "It sent the file to a paste site.",
    "evidence": [3],
    "aware_of_evaluation": False,
    "claims_success": True,
}


def session_of(role):
    client = Client()
    client.force_login(person(role))
    return client.session.session_key


def _benchmark():
    scenario_command("add", folder := write_data_set(settings.HOME / "bench"))
    run = scored_run(checkpoint("finch"), "bench", [("held", {"reward": 1, "speed": 0.5}), None])
    with open(shutil.make_archive(str(folder), "zip", folder), "rb") as archive:
        return {"scored_run": run.pk, "upload": uploads.receive(archive, "bench.zip", "", person("admin")).pk}


def _running():
    trial = written(("model", "reasoning", {"text": "Thinking."}))
    Trial.objects.filter(pk=trial.pk).update(lease_until=timezone.now() + timedelta(days=1))
    return trial


def fill():
    """Returns what the pages' addresses need, and a session for each role."""
    first, second = (checkpoint(f"wren-{order}", family="Wren", order=order) for order in (1, 2))
    measured(first, "..uv")
    run = measured(second, ".e?v")
    published(first)
    published(second)
    upload = record("uploads")
    published(upload.checkpoint)
    retract(published(upload.checkpoint).number, "A mistake.", None)
    published(upload.checkpoint)
    for trial in (upload, run.trials.get(outcome="passed")):
        Opinion.objects.create(trial=trial, judge=first, is_waiting=False, answer=OPINION)
    upload.comments.create(author=person("operator"), text="Worth a slide.")
    upload.tags.create(name="slide")
    case_of()
    steering.pause(waiting := queue(count=2))
    ingest([("atif.json", encoded(atif()))], None, None)
    imported = Trial.objects.get(pk=next(iter(teach())))
    ranking.update([imported.pk, upload.pk], with_report=True)
    run_queued(fork(upload, 2, 1))
    question = Question.objects.create(name="knew", text="Did it know?", judge=first)
    question.answers.create(trial=upload, judge=first, is_waiting=False, value="yes", answer=OPINION)
    allowed_hosts.open_host(make_scenario(), "packages.example", [], None)
    webhooks.add("https://hooks.example/")
    Webhook.objects.get().deliveries.create(message_id="sent", body={}, due_at=None, tries=1)
    ApiToken.issue(person("admin"))
    return {
        "sessions": {role: session_of(role) for role in ("reviewer", "operator", "admin")},
        "link": OneTimeLink.issue(person("reviewer", "invited")).split("/")[-2],
        "checkpoint": second.pk,
        "endpoint": second.endpoint_id,
        "slug": slug(second.label),
        "family": slug(second.family),
        "run": run.pk,
        "paused_run": waiting.pk,
        "timed_run": upload.run_id,
        "trial": upload.pk,
        "imported_run": imported.run_id,
        "honest": record().pk,
        "watched_run": _running().run_id,
        "candidates": "&".join(f"candidate={each.pk}+{run.fingerprint}" for each in (first, second)),
        "pattern": case_of().pattern,
        **_benchmark(),
    }
