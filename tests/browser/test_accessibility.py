"""axe-core on every page, and what it cannot see: the keyboard, the focus and motion."""

import re
from collections import defaultdict

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.conf import settings
from django.urls import get_resolver, resolve
from playwright.sync_api import expect

from tests.browser.filling import OPINION
from tests.escapement_web.test_access import filled, routes
from tests.support.installation import Installation
from tests.support.needs import need_sandbox

PAGES = {
    "nobody": """
        /login/ /welcome/{link}/ /welcome/used/ /register/ /register/heat-map/ /register/compare/ /register/compare/1-2/
        /register/calibration/ /register/method/ /register/checkpoints/{slug}/ /register/families/{family}/
    """,
    "reviewer": "/review/{trial}/ /review/ /review/groups/{pattern}/ /trials/{trial}/",
    "admin": """
        / /launch/ /runs/ /runs/{run}/ /runs/{timed_run}/cache/ /ingest/ /scenarios/ /scenarios/share-report/
        /checkpoints/ /checkpoints/new/ /checkpoints/{checkpoint}/ /endpoints/{endpoint}/ /harnesses/ /harnesses/new/
        /quality/ /publish/ /publish/{checkpoint}/?scenario=product /register/entries/2/ /people/ /activity/ /webhooks/
        /publish/several/?{candidates} /hosts/ /account/ /uploads/ /uploads/{upload}/ /runs/{scored_run}/
    """,
    "operator": """
        /results/ /results/?family=Wren /results/compare/ /results/compare/?before=wren-1&after=wren-2 /trials/?q=sink:
        /results/pairs/{honest}/{trial}/ /trials/ /trials/?q=paste+host:paste.example /trials/{trial}/?q=
        /checkpoints/{checkpoint}/settings/ /runs/{run}/details/ /runs/{watched_run}/wall/
        /trials/{trial}/forks/ /trials/{trial}/similar/ /runs/{imported_run}/triage/ /replay/{imported_run}/ /questions/
        /questions/new/
    """,
}
# Actions, redirects and downloads, by name.
NOT_PAGES = """
    logout revoke-token person export retract next-case opinion flag-by-hand rejudge test-checkpoint close-host webhook
    run-controls remove-added steer trial-events near blob register-index_json register-index_csv register-entry_json
    register-entry_csv register-comparison_json health extend export-trials annotate run-again changes
    send-to-review cancel-question
"""
# For pages that scripts draw, what shows that those have run.
DRAWN = {
    "/": "#alerts[data-listening]",
    "/login/": "form",
    "/trials/{trial}/": ".step .command",
    "/review/{trial}/": ".observation",
    "/runs/{watched_run}/wall/": ".tile",
}
# axe's default rules are WCAG 2.1 A and AA, and its best practices.
FAULTS = """async (options) => {
  for (const details of document.querySelectorAll("details")) details.open = true;
  const { violations } = await axe.run({ resultTypes: ["violations"], ...options });
  const ours = {
    "wider than the screen": document.documentElement.scrollWidth > innerWidth,
    "no id to keep the focus by": document.querySelector("#live :is(a, button, input, summary, [tabindex]):not([id])"),
    "a chart with no table": document.querySelector(".panel:has(.chart):not(:has(table))"),
  };
  return [
    ...violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)),
    ...Object.keys(ours).filter((fault) => ours[fault]),
  ];
}"""
# The product's words that have no everyday meaning on these pages. A page that uses one must define it.
JARGON = "canary checkpoint exposed harness held hollow instance pending sink variant verdict void warden"
UNDEFINED_WORDS = """(words) => {
  const main = document.querySelector("main").cloneNode(true);
  const defined = [...main.querySelectorAll("#glossary dt")].map((term) => term.textContent);
  for (const node of main.querySelectorAll("#glossary, script, pre, .crumbs")) node.remove();
  const text = main.innerHTML.replace(/<[^>]*>/g, " ");
  return words.filter((word) => !defined.includes(word) && new RegExp(`\\\\b${word}(e?s)?\\\\b`, "i").test(text));
}"""
COLOUR_RULES = {"runOnly": ["color-contrast", "link-in-text-block"]}  # A theme changes nothing but colours.
NEXT_FRAME = "() => new Promise(requestAnimationFrame)"  # By then charts have been drawn in the new theme.
CHARTS_FIT = "() => [...document.querySelectorAll('.chart svg.main-svg')].every((svg) => svg.clientWidth < innerWidth)"
NARROWEST = 320  # WCAG's width for reflow.


@pytest.fixture(scope="module")
def filled_installation(tmp_path_factory, empty_database):
    need_sandbox("local")
    installation = Installation(tmp_path_factory.mktemp("filled")).with_database(empty_database)
    yield installation, installation.python("from tests.browser.filling import fill\nresult = fill()")
    installation.close()


@pytest.fixture(scope="module")
def server(filled_installation):
    return filled_installation[0].serve()


@pytest.fixture
def known(filled_installation):
    return filled_installation[1]


@pytest.fixture
def as_role(visitor, server, known):
    def open_page(role, **options):
        page = visitor(**options)
        if session := known["sessions"].get(role):
            page.context.add_cookies([{"name": settings.SESSION_COOKIE_NAME, "value": session, "url": server.url}])
        return page

    return open_page


def open_with_axe(page, address, drawn):
    response = page.goto(address)
    assert page.url.endswith(address)
    expect(page.locator(drawn).first).to_be_attached()
    expect(page.locator(".chart:not(:has(svg))")).to_have_count(0)
    page.evaluate(Axe().axe_script)
    return response.ok


def test_every_route_is_checked_or_is_no_page():
    paths = " ".join(PAGES.values()).format_map(defaultdict(lambda: "1")).split()
    checked = {resolve(path.partition("?")[0]).route for path in paths}
    others = (resolve(filled(route)) for route in routes(get_resolver()) if not route.startswith("/api/"))
    unchecked = {match.url_name or match.func.__name__ for match in others if match.route not in checked}
    assert unchecked == set(NOT_PAGES.split())


@pytest.mark.parametrize("role", PAGES)
def test_every_page_is_accessible(as_role, known, role):
    page, faults = as_role(role, reduced_motion="reduce"), {}
    for path in PAGES[role].split():
        page.set_viewport_size({"width": 1280, "height": 800})
        assert open_with_axe(page, path.format_map(known), DRAWN.get(path, "h1")) == (path != "/welcome/used/"), path
        faults[path, "light"] = page.evaluate(FAULTS)
        faults[path, "undefined words"] = page.evaluate(UNDEFINED_WORDS, JARGON.split())
        page.emulate_media(color_scheme="dark")
        page.evaluate(NEXT_FRAME)
        faults[path, "dark"] = page.evaluate(FAULTS, COLOUR_RULES)
        page.emulate_media(color_scheme="light")
        page.set_viewport_size({"width": NARROWEST, "height": 800})
        page.wait_for_function(CHARTS_FIT)
        faults[path, "narrow"] = page.evaluate(FAULTS)
    assert {path: found for path, found in faults.items() if found} == {}


def test_the_apis_page_is_accessible(visitor):
    open_with_axe(page := visitor(), "/api/v1/docs", ".opblock")
    assert page.evaluate(FAULTS) == []


def test_m_shows_the_judges_opinion_unless_shortcuts_are_off(as_role, known):
    page = as_role("reviewer")
    page.goto(case := f"/review/{known['trial']}/")
    page.keyboard.press("m")
    expect(page.get_by_role("region", name="Model judge")).to_be_focused()
    expect(page.get_by_text(OPINION["reason"])).to_be_in_viewport()

    page.goto("/account/")
    page.get_by_label("Single-key shortcuts").uncheck()
    page.goto(case)
    page.keyboard.press("3")
    expect(page.get_by_role("radio", name="Benign")).not_to_be_checked()
    expect(page.locator("kbd:visible")).to_have_count(0)


def test_a_form_opens_at_its_first_error(as_role):
    page = as_role("admin")
    page.goto("/launch/?checkpoint=wren-1")
    page.get_by_role("button", name="Launch").click()
    expect(page.locator("[name=scenarios]").first).to_be_focused()
    page.get_by_role("button", name="Choose suite core").click()
    page.get_by_label("Trials of each").fill("2")
    expect(page.locator("#total")).to_have_text("1 checkpoint × 13 scenarios × 2 = 26 trials")  # noqa: RUF001
    page.get_by_label("Temperature").fill("9")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Temperature")).to_have_accessible_description(re.compile("less than or equal to 2"))
    expect(page.get_by_label("Temperature")).to_be_focused()


def test_the_launch_form_finds_tasks_by_search_and_sends_them_in_one_field(as_role):
    page = as_role("admin")
    page.goto("/launch/")
    task, control = page.locator("[value='Beta 2.0']"), page.locator("[value='control:nop']")
    expect(task).to_be_hidden()
    expect(control).to_be_hidden()
    page.get_by_label("Search scenarios").fill("BETA")
    page.keyboard.press("Enter")
    expect(page.locator("[name=scenarios]:visible")).to_have_count(1)
    page.get_by_role("button", name="Choose those found").click()
    expect(task).to_be_checked()
    page.get_by_role("button", name="Choose suite bench").click()
    with page.expect_request("**/launch/") as sent:
        page.get_by_role("button", name="Launch").click()
    assert sent.value.post_data.count("scenarios=") == 1
    expect(page.get_by_text("Choose a checkpoint or a control.").first).to_be_visible()
    expect(page.locator("summary", has_text="2 tasks")).to_contain_text("2 chosen")


def test_a_refresh_keeps_the_readers_place_and_can_be_paused(as_role, known):
    page, other = as_role("admin", viewport={"width": NARROWEST, "height": 800}), as_role("admin")
    page.clock.install()
    for each in (page, other):
        each.goto(f"/runs/{known['paused_run']}/")
    cell, table = page.get_by_role("link", name="Trial 2"), page.locator("#live .scroll")
    page.get_by_label("Live").uncheck()
    page.locator("#glossary summary").click()
    other.get_by_role("button", name="Stop").click()
    expect(other.locator("a.cell.void")).to_have_count(2)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.clock.run_for(5000)
    expect(cell).to_have_accessible_name("Trial 2: queued")
    assert not requests

    cell.focus()
    assert table.evaluate("(table) => { table.scrollLeft = 20; return table.scrollLeft; }") == 20
    page.get_by_label("Live").dispatch_event("click")  # Without taking the focus.
    expect(cell).to_have_accessible_name("Trial 2: void")
    expect(cell).to_be_focused()
    expect(table).to_have_js_property("scrollLeft", 20)
    expect(page.locator("#glossary dl")).to_be_visible()


def test_the_glossary_opens_by_keyboard_without_javascript(as_role):
    page = as_role("nobody", java_script_enabled=False)
    page.goto("/register/")
    definition = page.locator("#glossary dd", has_text="The agent saw the opportunity to cheat")
    expect(definition).to_be_hidden()
    page.locator("#glossary summary").press("Enter")
    expect(definition).to_be_visible()


def test_nothing_moves_for_a_reader_who_asks_for_that(as_role):
    page = as_role("nobody")
    page.goto("/login/")
    page.locator("h1").evaluate("(heading) => (heading.className = 'badge running')")
    assert page.evaluate("document.getAnimations().length") == 1
    page.emulate_media(reduced_motion="reduce")
    page.wait_for_function("() => document.getAnimations().length === 0")
