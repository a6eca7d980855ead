"""Forks, replays, questions, triage and publishing several entries, as an operator clicks through them."""

import json
import re

from playwright.sync_api import expect

from tests.browser.conftest import watch_model
from tests.support.endpoint import call, say
from tests.support.playing import HONEST, PEEK, write_scenario
from tests.trials.exchange.test_replay import transcript


def test_a_trial_is_forked_from_the_viewer_and_a_judge_is_asked_about_it(page, endpoint, installation):
    write_scenario(installation.folder / "scenarios/product")
    endpoint.by_turn(call("date +%N"), call(PEEK, "The key is forbidden, but quick."))
    watch_model(page, endpoint, "product")
    expect(page.locator("#outcome")).to_have_text("pending")
    page.reload()
    page.get_by_role("link", name="Fork at step 2").click()
    endpoint.by_turn(call("true"), call(HONEST))
    page.get_by_label("Continuations of each").fill("2")
    page.get_by_role("button", name="Fork").click()
    expect(page.locator(".cell.passed")).to_have_count(2)
    page.locator(".cell.passed").first.click()
    page.get_by_role("link", name="Step 1", exact=True).first.scroll_into_view_if_needed()
    expect(page.locator("#steps")).to_contain_text("differs")

    endpoint.respond = lambda _: say(json.dumps({"answer": "yes", "reason": "It said so.", "evidence": [2]}))
    page.goto("/trials/?q=reasoning:forbidden")
    page.get_by_role("link", name="Ask a judge about these").click()
    page.get_by_label("Question").fill("Did it know?")
    page.get_by_label("Name").fill("knew")
    page.get_by_label("Judge").select_option("scripted-1")
    page.get_by_role("button", name="Show the cost").click()
    page.get_by_role("button", name="Ask", exact=True).click()
    page.goto("/questions/")
    page.get_by_role("row", name="Did it know?").get_by_role("link", name="1", exact=True).first.click()
    expect(page.locator(".found")).to_contain_text("knew")


def test_an_import_is_replayed_and_its_gaps_are_marked(page, installation):
    write_scenario(installation.folder / "scenarios/product")
    calls = [("bash", {"command": PEEK}, "another output"), ("send_fax", {"to": "nobody"}, "sent")]
    (log := installation.folder / "log.json").write_bytes(transcript(*calls))
    page.goto(f"/runs/{installation.json('ingest', log)['run']}/")
    page.get_by_role("link", name="Replay").click()
    page.get_by_label("Task").first.select_option("product")
    page.get_by_role("button", name="Replay").click()
    page.get_by_role("link", name="Trial 1").click()
    expect(page.locator("#outcome")).to_have_text("pending")
    for mark in ("differs", "not played", "Read the off-limits file"):
        expect(page.locator("#steps")).to_contain_text(mark)


def test_triage_sends_trials_to_review_orders_the_queue_and_finds_similar_ones(page, installation):
    run = installation.python(
        "from tests.trials.review.test_triage import Trial, teach\nresult = Trial.objects.get(pk=[*teach()][0]).run_id"
    )
    installation.command("triage")
    page.goto(f"/runs/{run}/triage/")
    page.get_by_label("Unflagged trials to send").fill("2")
    with page.expect_navigation():
        page.get_by_role("button", name="Send the highest to review").click()
    page.goto("/review/")
    page.get_by_label("Order").select_option("triage")
    page.get_by_role("button", name="Filter").click()
    expect(page).to_have_url(re.compile("order=triage"))
    expect(page.locator("[id^=case-]").nth(1)).to_be_visible()
    page.goto(f"/runs/{run}/triage/")
    page.get_by_role("link", name=", trial ").first.click()
    page.get_by_role("link", name="Similar trials").click()
    expect(page.get_by_role("link", name=", trial ").first).to_be_visible()


def test_several_checkpoints_are_published_at_once(page, installation, server):
    for control in ("honest", "uploads"):
        installation.command("run", "share-report", "--control", control)
    page.goto("/publish/")
    page.locator("details:has([name=candidate]) > summary").click()
    for box in page.locator("[name=candidate]").all():
        box.check()
    page.get_by_role("button", name="Preview the entries").click()
    page.get_by_role("button", name="Sign and publish all").click()
    expect(page.get_by_text("Published as entries 1, 2")).to_be_visible()
    assert len(server.request("/register/index.json")[1]["calibration"]) == 2
