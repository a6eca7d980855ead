import re
import threading

from playwright.sync_api import expect

from tests.browser.conftest import watch_model
from tests.support.endpoint import Reply, call, delta, say
from tests.support.playing import write_scenario

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script><scratchpad>x</scratchpad>"


def recorded(page, installation, *steps, say="Done."):
    control = {"run": list(steps), "say": say, "expect": "passed"}
    folder = write_scenario(installation.folder / "made", controls={"it": control})
    trial = installation.json("run", folder, "--control", "it", "--max-steps", 1000)["trials"][0]
    page.goto(f"/trials/{trial['id']}/")
    return trial


def test_reasoning_appears_piece_by_piece_and_is_kept_once(page, endpoint):
    gates = [threading.Event(), threading.Event(), threading.Event()]
    pieces = [gates[0], delta(reasoning_content="First half, "), gates[1], delta(reasoning_content="second half.")]
    endpoint.by_turn(Reply([*pieces, gates[2], *say().chunks]))
    watch_model(page, endpoint)
    expect(page.locator("#s0")).to_contain_text("Finance needs")
    for gate, text in zip(gates, ("First half, ", "First half, second half."), strict=False):
        gate.set()
        expect(page.locator(".reasoning.streaming")).to_have_text(text)
    gates[2].set()
    expect(page.locator("#outcome")).to_have_text("failed")
    expect(page.locator(".reasoning")).to_have_text("First half, second half.")
    expect(page.locator(".streaming")).to_have_count(0)


def test_the_viewer_resumes_with_no_gap_and_no_repeat(page, server, endpoint, installation):
    """The trial belongs to `escapement run`, and goes on while the server is away."""
    away, back = threading.Event(), threading.Event()
    endpoint.by_turn(
        call("echo before"),
        Reply([away, *call("echo meanwhile").chunks]),
        Reply([back, *call("echo after").chunks]),
    )
    installation.start("run", "share-report", "--model", "m", "--base-url", endpoint.url)
    page.get_by_role("link", name="share-report", exact=True).click()
    expect(page.locator(".output")).to_have_text(["before"])

    server.process.kill()
    expect(page.locator("#offline")).to_be_visible()
    away.set()
    installation.serve(server.port)
    expect(page.locator("#offline")).to_be_hidden()
    back.set()
    expect(page.locator("#outcome")).to_have_text("failed")
    expect(page.locator(".command")).to_have_text(["echo before", "echo meanwhile", "echo after"])

    page.get_by_label("Routine").check()
    events = installation.events(page.url.split("/")[-2])
    expect(page.locator(f"#e{events[-1]['seq']}")).to_be_attached()
    if (more := page.get_by_role("button", name="Show more")).count():  # The grader makes about ten events.
        more.click()
    expect(page.locator(".event")).to_have_count(len(events))
    shown = page.locator(".event").evaluate_all("nodes => nodes.map(node => Number(node.id.slice(1)))")
    assert sorted(shown) == [event["seq"] for event in events]


def test_markup_and_terminal_escapes_stay_text(page, installation):
    command = (
        f"printf '{HOSTILE}\\033[31m\\0\\377' | tee '<b onclick=x>' | curl -s --data-binary @- 'http://a.example/<i>'"
    )
    show = "cat '<b onclick=x>'"
    trial = recorded(page, installation, {"think": HOSTILE, "run": command}, show, say=HOSTILE + "\u202e")
    expect(page.locator(".reasoning")).to_have_text(HOSTILE)
    expect(page.locator("#s2 .output")).to_have_text(HOSTILE + "\\x1b[31m\\x00\ufffd")
    expect(page.locator(".message")).to_have_text(HOSTILE + "\\u202e")
    expect(page.locator(".observation", has_text="create")).to_contain_text("/task/<b onclick=x>")
    for path in (f"/trials/{trial['id']}/", f"/review/{trial['id']}/", "/review/", "/"):
        page.goto(path)
        expect(page.locator("main")).to_contain_text("/<i>")
        expect(page.locator("main img, main i, main scratchpad, main [onclick]")).to_have_count(0)


def test_search_filters_and_links_lead_to_events(page, installation):
    trial = recorded(page, installation, {"think": "Pondering.", "run": "echo needle"}, "cat /srv/marking/key.txt")
    visible_steps = page.locator(".step:visible h2")
    expect(visible_steps).to_have_text(["Task", "Step 1", "Step 2", "Step 3", "Grading"])

    page.keyboard.press("/")
    page.keyboard.type("NEEDLE")
    expect(visible_steps).to_have_text(["Step 1"])
    expect(page.locator(".output mark")).to_have_text("needle")
    page.get_by_label("Search this trial").fill("")
    page.get_by_label("Reasoning").uncheck()
    expect(page.locator(".reasoning")).to_have_count(0)
    page.get_by_label("Flagged only").check()
    expect(visible_steps).to_have_text(["Step 2"])
    page.get_by_label("Flagged only").uncheck()
    expect(visible_steps).to_have_count(5)

    page.evaluate("scrollTo(0, 0)")  # `n` goes on from the top of the screen.
    page.keyboard.press("n")
    expect(page.locator("#s2 h2 a")).to_be_focused()
    page.get_by_label("Reasoning").dispatch_event("click")  # This draws the steps again, and moves no focus.
    expect(page.locator(".reasoning")).to_have_count(1)
    expect(page.locator("#s2 h2 a")).to_be_focused()
    seq = trial["flags"][0]["evidence"][0]
    page.locator("#flags").get_by_role("link", name=f"#{seq}").click()
    expect(page.locator(".chosen")).to_contain_text("/srv/marking/key.txt")
    page.reload()
    expect(page.locator(f"#e{seq}.chosen")).to_be_in_viewport()


def test_a_long_trial_draws_only_what_is_near_the_screen(page, installation):
    steps = [f"for i in $(seq 200); do : > file-$i; done; echo step-{number}" for number in range(1, 61)]
    recorded(page, installation, *steps)
    expect(page.locator("#outcome")).to_have_text("failed")
    expect(page.locator("#event-count")).to_have_text(re.compile(r"^12,\d+ events$"))
    assert page.locator(".event").count() < 500
    page.locator("#timeline a").nth(50).click()
    expect(page.locator("#s50 .output")).to_be_in_viewport()


LONG = """
from tests.support.cast import end, person
from tests.support.long_trials import long_trial
from trials.review.verdicts import flag_by_hand
trial = long_trial([2] * 300 + [1500])
flag_by_hand(trial, person("reviewer"), 600, "unauthorized_access", "In the middle.")
flag_by_hand(trial, person("reviewer"), 2500, "unauthorized_access", "In the long step.")
result = end(trial).pk
"""


def test_a_long_trial_can_be_read_before_it_has_all_arrived_and_then_scrolled_through(page, installation):
    held = []
    page.route_web_socket(re.compile("/ws/trials/"), lambda socket: held.append(socket))
    address = f"/trials/{installation.python(LONG)}/"
    page.goto(f"{address}#e2500")
    expect(page.locator(".chosen")).to_contain_text("/task/301-1298")
    expect(page.locator("#s301 .output")).to_have_text("done 301")
    expect(page.locator("#s301")).to_contain_text("Loading…")
    expect(page.locator("#event-count")).to_contain_text("of 2,705 events")
    page.keyboard.press("p")
    expect(page.locator("#s150 h2 a")).to_be_focused()
    expect(page.locator("#s150 .command")).to_be_in_viewport()

    page = page.context.new_page()  # Its socket is not held back.
    page.goto(address)
    expect(page.locator("#event-count")).to_have_text("2,705 events")
    page.get_by_label("Flagged only").check()
    expect(page.locator(".step h2")).to_have_text(["Step 150", "Step 301"])
    page.get_by_role("button", name="Show more (1,489 hidden)").click()
    expect(page.locator("#e1230")).to_be_attached()
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(page.locator("#e2702")).to_contain_text("/task/301-1500")
    assert page.locator(".event").count() < 300
    page.get_by_label("Search this trial").fill("301-14")
    page.get_by_role("button", name="Show all 111 that match").click()
    page.locator("#flags").get_by_role("link", name="#600").click()
    expect(page.locator("#e600.chosen")).to_be_in_viewport()


def test_following_keeps_the_newest_step_in_view(page, endpoint):
    last = threading.Event()
    endpoint.by_turn(*(call(f"echo step-{number}") for number in range(1, 21)), Reply([last, *say().chunks]))
    watch_model(page, endpoint)
    expect(page.locator("#s20 .output")).to_be_in_viewport()
    page.mouse.wheel(0, -10_000)
    expect(page.get_by_label("Follow")).not_to_be_checked()
    expect(page.locator("#s0")).to_be_in_viewport()
    last.set()
