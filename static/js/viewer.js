// The trial page. It keeps every event, and draws only the cards that are near the screen.
import { plural } from "./dom.js";
import { follow, fetchEventWindow } from "./feed.js";
import { bindNavigation } from "./steering.js";
import { Step, worst } from "./step.js";
import { drawState, drawTimeline } from "./summary.js";
import { Windowed } from "./windowed.js";

const MANY_EVENTS = 2000; // With more events than this, a trial is slow to load and a step is too slow to redraw in every frame.
const REDRAW_INTERVAL_MS = 300;

const byId = (id) => document.getElementById(id);
const list = byId("steps");
const stored = Number(list.dataset.events);
const view = { trialPath: location.pathname, cited: new Map(), query: "", chosen: 0, transcriptOnly: "transcriptOnly" in list.dataset, forks: list.dataset.forks, isLoading: stored > MANY_EVENTS, schedule };
const steps = [];
const cards = new Windowed(list, { size: 4, height: 140, nodeOf: (step) => step.card });
const stepOfEvent = new Map();
const stale = new Set(); // Cards to draw again once they are near.
const changedSteps = new Set(); // Cards to filter again at the next frame.
const requestedWindows = new Set();
let frame = 0;
let timelineIsStale = false;
let isFetchingWindow = false;
let wantedAnchor = location.hash || (list.dataset.firstFlag ?? "");

function stepAt(number) {
  while (steps.length <= number) {
    steps.push(new Step(steps.length, view));
    markChanged(steps.at(-1));
    timelineIsStale = true;
  }
  return steps[number];
}

function markChanged(step) {
  stale.add(step);
  changedSteps.add(step);
  schedule();
}

// For a change that the reader asked for. It bypasses REDRAW_INTERVAL_MS, which throttles redraws of a large step.
function markChangedNow(step) {
  step.drawnAt = -Infinity;
  markChanged(step);
}

function schedule() {
  frame ||= requestAnimationFrame(draw);
}

function filterCards() {
  const changed = [...changedSteps].filter((step) => step.isListed !== step.isWanted);
  changedSteps.clear();
  for (const step of changed) step.isListed = !step.isListed;
  if (changed.length) cards.set(steps.filter((step) => step.isListed));
}

function drawCards() {
  for (const step of cards.present.filter((step) => stale.has(step))) {
    if (step.size > MANY_EVENTS && performance.now() < step.drawnAt + REDRAW_INTERVAL_MS) {
      schedule();
    } else {
      stale.delete(step);
      step.draw();
      step.drawnAt = performance.now();
    }
  }
}

function drawNear() {
  if (cards.refresh()) schedule();
  drawCards();
  for (const step of cards.present) if (step.rows?.refresh()) schedule();
}

function draw() {
  cancelAnimationFrame(frame);
  frame = 0;
  filterCards();
  if (timelineIsStale) drawTimeline(steps);
  timelineIsStale = false;
  byId("no-match").hidden = cards.items.length > 0 || !steps.length || view.isLoading;
  byId("waiting").hidden = steps.length > 0 && !(view.isLoading && (view.query || !cards.items.length));
  const count = view.isLoading ? `${stepOfEvent.size.toLocaleString("en")} of ${plural(stored, "event")}` : plural(stepOfEvent.size, "event");
  if (byId("event-count").textContent !== count) {
    byId("event-count").textContent = count;
    list.style.setProperty("--digits", String(Math.max(stored, stepOfEvent.size)).length);
  }
  if (wantedAnchor) goToAnchor();
  else if (byId("follow").checked) goToEnd();
  drawNear();
  const missing = view.isLoading && cards.present.find((step) => !step.transcript.length && !requestedWindows.has(`s${step.number}`));
  if (missing) prefetch(`s${missing.number}`);
}

function goToEnd() {
  cards.reveal(cards.items.at(-1));
  drawCards();
  const beyond = list.getBoundingClientRect().bottom - innerHeight + 14;
  if (beyond > 0) scrollBy(0, beyond);
}

function goToAnchor() {
  const [, kind, number] = wantedAnchor.match(/^#([es])(\d+)$/) ?? [];
  const step = kind === "e" ? stepOfEvent.get(Number(number)) : steps[number];
  if (kind && !(view.isLoading ? step?.transcript.length : step)) return prefetch(kind + number); // The target has not loaded yet.
  wantedAnchor = "";
  if (!step) return byId(location.hash.slice(1))?.scrollIntoView(); // Such as the list of changes, below the steps.
  byId("follow").checked = false;
  for (const chosen of [stepOfEvent.get(view.chosen), step].filter(Boolean)) markChangedNow(chosen);
  view.chosen = kind === "e" ? Number(number) : 0;
  view.linked = step;
  if (view.chosen) byId("flagged-seq").value = view.chosen;
  filterCards();
  cards.reveal(step);
  drawCards();
  step.reveal(view.chosen);
  const target = byId(`${kind}${Number(number)}`) ?? step.card;
  const scroll = () => target.scrollIntoView({ block: kind === "e" ? "center" : "start" });
  scroll();
  drawNear(); // Drawing the neighbours replaces their estimated heights, so scroll again.
  scroll();
  target.querySelector("summary, a")?.focus({ preventScroll: true });
}

// While a long trial is loading, fetches the events around an anchor ahead of the websocket.
async function prefetch(anchor) {
  if (!view.isLoading || isFetchingWindow || requestedWindows.has(anchor)) return null;
  requestedWindows.add(anchor);
  isFetchingWindow = true;
  const found = await fetchEventWindow(view.trialPath, anchor);
  isFetchingWindow = false;
  if (found?.events.length) stepAt(found.last_step);
  found?.events.forEach(addEvent);
  schedule();
  return found;
}

function addEvent(event) {
  if (stepOfEvent.has(event.seq)) return;
  const step = stepAt(event.step);
  stepOfEvent.set(event.seq, step);
  step.add(event);
  markChanged(step);
  // A call that was in flight at the end leaves its streamed text in an earlier card.
  if (event.kind === "end") for (const open of steps.filter((each) => each.streams.size)) open.streams.clear(), markChanged(open);
}

function readFilters() {
  for (const box of document.querySelectorAll("[data-filter]")) view[box.dataset.filter] = box.checked;
  const query = byId("search").value.trim().toLowerCase();
  if (query !== view.query) for (const step of steps) step.fold();
  view.query = query;
  view.linked = null;
  steps.forEach(markChangedNow);
}

function setFlags(flags) {
  view.cited.clear();
  for (const step of steps.filter((step) => step.flags.length)) {
    step.flags = [];
    markChanged(step);
  }
  for (const flag of flags) {
    for (const seq of flag.evidence) view.cited.set(seq, worst(view.cited.get(seq), flag.severity));
    for (const step of new Set(flag.evidence.map((seq) => stepOfEvent.get(seq)).filter(Boolean))) {
      step.flags.push(flag);
      markChanged(step);
    }
  }
  timelineIsStale = true;
}

function setState(trial) {
  drawState(trial);
  setFlags(trial.flags);
  schedule();
  // Keep following for one more frame, to scroll to the end of the trial.
  if (trial.end_reason) requestAnimationFrame(() => (byId("follow").checked = false));
  byId("follow").parentElement.hidden = Boolean(trial.end_reason);
  if (trial.end_reason) byId("changes")?.dispatchEvent(new Event("ended"));
}

async function start() {
  const found = await prefetch(wantedAnchor.match(/^#([es]\d+)$/)?.[1] ?? `e${byId("follow").checked ? stored : 1}`);
  if (found) {
    setState(found.trial);
    draw();
  }
  follow(list.dataset.trial, {
    connection: (isOpen) => (byId("offline").hidden = isOpen),
    event(event) {
      addEvent(event);
      if (view.isLoading && event.seq === stored) {
        view.isLoading = false;
        steps.forEach(markChangedNow);
      }
    },
    delta({ step, kind, text, first }) {
      if (kind === "reasoning" && !view.reasoning) return;
      if (stepAt(step).stream(kind, text, first)) markChanged(steps[step]);
      schedule();
    },
    state: setState,
  });
}

function show(anchor) {
  history.replaceState(null, "", anchor);
  wantedAnchor = anchor;
  schedule();
}

bindNavigation(cards, show);
addEventListener("hashchange", () => show(location.hash));
addEventListener("click", ({ target }) => target.hash && target.hash === location.hash && show(target.hash));
for (const name of ["scroll", "resize"]) addEventListener(name, schedule, { passive: true });
byId("toolbar").addEventListener("input", readFilters);
readFilters();
start();
