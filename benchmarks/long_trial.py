"""How fast a trial of 100,000 events opens in Chromium, and how smoothly it scrolls."""

import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright

from benchmarks.browser import find_chromium
from benchmarks.figure import Figure
from benchmarks.installation import Installation

EVENTS = 100_000

_EVENTS_PER_STEP = {"many steps": 10, "one step": EVENTS}
_VISITS, _FRAMES, _PIXELS_PER_FRAME = 3, 300, 100

# Returns the milliseconds from the start of navigation to the first frame in which every selector matches.
_TIME_UNTIL_SHOWN = """async (selectors) => {
  const frame = () => new Promise(requestAnimationFrame);
  while (!selectors.every((selector) => document.querySelector(selector))) {
    if (performance.now() > 120000) throw new Error(`never shown: ${selectors}`);
    await frame();
  }
  await frame();
  return performance.now();
}"""
_SCROLL = """async ([frames, pixels]) => {
  const times = [];
  let [last, direction] = [await new Promise(requestAnimationFrame), 1];
  while (times.length < frames) {
    const before = scrollY;
    scrollBy(0, pixels * direction);
    if (scrollY === before) direction = -direction;
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
  }
  return times;
}"""
_ALL_EVENTS_LOADED = "(count) => document.getElementById('event-count').textContent === count && performance.now()"


def _time_to_open(page: Page, address: str, *selectors: str) -> float:
    page.goto("about:blank")
    page.goto(address, wait_until="commit")
    return float(page.evaluate(_TIME_UNTIL_SHOWN, selectors))


def _figures(page: Page, name: str, seeded: dict[str, Any], scale: float) -> Iterator[Figure]:
    visits, frame_count = max(round(_VISITS * scale), 1), max(round(_FRAMES * scale), 20)
    address, opened, linked, loaded = f"/trials/{seeded['trial']}/", [], [], []

    def wait_for_all_events() -> float:
        return float(
            page.wait_for_function(_ALL_EVENTS_LOADED, arg=f"{seeded['events']:,} events", timeout=120_000).json_value()
        )

    for _ in range(visits):
        linked.append(_time_to_open(page, f"{address}#e{seeded['seq']}", ".chosen", "#flags li"))
        wait_for_all_events()
        opened.append(_time_to_open(page, f"{address}#s1", "#s1 .output", "#s1 .observation", "#flags li"))
        loaded.append(wait_for_all_events())
    detail = f"first steps and all flags; the last event had arrived after {statistics.median(loaded):.0f} ms"
    yield Figure(f"{name}: opens", statistics.median(opened), "ms", detail)
    yield Figure(f"{name}: opens at its last flag", statistics.median(linked), "ms")
    if (more := page.get_by_role("button", name="Show more")).count():
        more.first.click()
    frames = page.evaluate(_SCROLL, [frame_count, _PIXELS_PER_FRAME])
    detail = (
        f"{_PIXELS_PER_FRAME} pixels a frame; median {statistics.median(frames):.0f} ms, worst {max(frames):.0f} ms"
    )
    yield Figure(f"{name}: a frame while scrolling, p95", statistics.quantiles(frames, n=20)[-1], "ms", detail)
    cases = [_time_to_open(page, f"/review/{seeded['trial']}/", ".observation") for _ in range(visits)]
    yield Figure(f"{name}: its case opens", statistics.median(cases), "ms")


def measure(folder: Path, scale: float = 1.0) -> list[Figure]:
    program = find_chromium()
    installation, total = Installation(folder), max(round(EVENTS * scale), 200)
    seed = "from benchmarks.seeding_events import long_trial\nresult = long_trial({}, {})"
    trials = {
        shape: installation.python(seed.format(total, max(total // size, 1)))
        for shape, size in _EVENTS_PER_STEP.items()
    }
    with installation.serving() as server, sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=program).new_context(base_url=server.url)
        context.add_cookies([{"name": "sessionid", "value": server.session, "url": server.url}])
        page = context.new_page()
        return [
            figure
            for shape, seeded in trials.items()
            for figure in _figures(page, f"{total:,} events in {shape}", seeded, scale)
        ]
