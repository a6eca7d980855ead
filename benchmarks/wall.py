"""How smoothly Chromium draws the wall while 50 trials run."""

import statistics
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.browser import find_chromium
from benchmarks.client import call_api, launch
from benchmarks.endpoint import scripted
from benchmarks.figure import Figure, InvalidMeasurement
from benchmarks.installation import Installation

_FRAMES, _SECONDS_PER_TURN = 600, 2.0
_WATCH = """async (frames) => {
  const [times, wall] = [[], document.getElementById("wall")];
  let [last, redrawn] = [await new Promise(requestAnimationFrame), 0];
  new MutationObserver((changes) => (redrawn += changes.length)).observe(wall, { childList: true, subtree: true });
  while (times.length < frames || !redrawn) {
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
  }
  return { times, redrawn, tiles: wall.children.length };
}"""


def measure(folder: Path, scale: float = 1.0) -> list[Figure]:
    program, trials, sockets = find_chromium(), max(round(50 * scale), 2), list[object]()
    with (
        Installation(folder, ESCAPEMENT_WORKERS=str(trials)).serving() as server,
        scripted(steps=1000, pause=_SECONDS_PER_TURN) as endpoint,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=program)
        context = browser.new_context(base_url=server.url, viewport={"width": 1920, "height": 1080})
        context.add_cookies([{"name": "sessionid", "value": server.session, "url": server.url}])
        page, run = context.new_page(), launch(server, endpoint, trials, concurrency=trials)
        page.on("websocket", lambda socket: sockets.append(socket))
        page.goto(f"/runs/{run}/wall/")
        page.locator(".tile .command").nth(trials - 1).wait_for(timeout=120_000)
        seen = page.evaluate(_WATCH, max(round(_FRAMES * scale), 20))
        call_api(server, f"/runs/{run}/steer", {"action": "stop"})
    if (seen["tiles"], len(sockets)) != (trials, 1):
        raise InvalidMeasurement(f"the wall had {seen['tiles']} tiles, on {len(sockets)} sockets")
    times = seen["times"]
    detail = (
        f"median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms; "
        f"{1000 * seen['redrawn'] / sum(times):.0f} tiles drawn again each second"
    )
    return [
        Figure(f"A frame of a wall of {trials} live trials, p95", statistics.quantiles(times, n=20)[-1], "ms", detail)
    ]
