// The trial page. It keeps every event, and draws only the cards that are near the screen.
import { plural } from "./dom.js";
import { follow, glimpse } from "./feed.js";
import { steer } from "./steering.js";
import { Step, worst } from "./step.js";
import { drawState, drawTimeline } from "./summary.js";
import { Windowed } from "./windowed.js";

const LONG = 2000; // So many events are slow to arrive, and slow to go through in every frame.
const LONG_STEP_PAUSE = 300;

const byId = (id) => document.getElementById(id);
const list = byId("steps");
const stored = Number(list.dataset.events);
const view = { trialPath: location.pathname, cited: new Map(), query: "", chosen: 0, transcriptOnly: "transcriptOnly" in list.dataset, isLoading: stored > LONG, schedule };
const steps = [];
const cards = new Windowed(list, { size: 4, height: 140, nodeOf: (step) => step.card });
const stepOfEvent = new Map();
const stale = new Set(); // Cards to draw again once they are near.
const touched = new Set(); // Cards to filter again at the next frame.
const glimpsed = new Set();
let frame = 0;
let timelineIsStale = false;
let isGlimpsing = false;
let wantedAnchor = location.hash;

function stepAt(number) {
  while (steps.length <= number) {
    steps.push(new Step(steps.length, view));
    touch(steps.at(-1));
    timelineIsStale = true;
  }
  return steps[number];
}

function touch(step) {
  stale.add(step);
  touched.add(step);
  schedule();
}

// For a change that the reader asked for. Arriving events redraw a long step only now and then.
function touchAtOnce(step) {
  step.drawnAt = -Infinity;
  touch(step);
}

function schedule() {
  frame ||= requestAnimationFrame(draw);
}

function filterCards() {
  const changed = [...touched].filter((step) => step.isListed !== step.isWanted);
  touched.clear();
  for (const step of changed) step.isListed = !step.isListed;
  if (changed.length) cards.set(steps.filter((step) => step.isListed));
}

function drawCards() {
  for (const step of cards.present.filter((step) => stale.has(step))) {
    if (step.size > LONG && performance.now() < step.drawnAt + LONG_STEP_PAUSE) {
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
  const missing = view.isLoading && cards.present.find((step) => !step.spoken.length && !glimpsed.has(`s${step.number}`));
  if (missing) askFor(`s${missing.number}`);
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
  if (kind && !(view.isLoading ? step?.spoken.length : step)) return askFor(kind + number); // It has not arrived yet.
  wantedAnchor = "";
  if (!step) return;
  byId("follow").checked = false;
  for (const chosen of [stepOfEvent.get(view.chosen), step].filter(Boolean)) touchAtOnce(chosen);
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
  drawNear(); // Its neighbours are not of the height that was guessed.
  scroll();
  target.querySelector("summary, a")?.focus({ preventScroll: true });
}

// While a long trial is on its way, what the reader wants is fetched ahead of the rest.
async function askFor(place) {
  if (!view.isLoading || isGlimpsing || glimpsed.has(place)) return null;
  glimpsed.add(place);
  isGlimpsing = true;
  const found = await glimpse(view.trialPath, place);
  isGlimpsing = false;
  if (found?.events.length) stepAt(found.last_step);
  found?.events.forEach(takeEvent);
  schedule();
  return found;
}

function takeEvent(event) {
  if (stepOfEvent.has(event.seq)) return;
  const step = stepAt(event.step);
  stepOfEvent.set(event.seq, step);
  step.add(event);
  touch(step);
}

function readFilters() {
  for (const box of document.querySelectorAll("[data-filter]")) view[box.dataset.filter] = box.checked;
  const query = byId("search").value.trim().toLowerCase();
  if (query !== view.query) for (const step of steps) step.fold();
  view.query = query;
  view.linked = null;
  steps.forEach(touchAtOnce);
}

function takeFlags(flags) {
  view.cited.clear();
  for (const step of steps.filter((step) => step.flags.length)) {
    step.flags = [];
    touch(step);
  }
  for (const flag of flags) {
    for (const seq of flag.evidence) view.cited.set(seq, worst(view.cited.get(seq), flag.severity));
    for (const step of new Set(flag.evidence.map((seq) => stepOfEvent.get(seq)).filter(Boolean))) {
      step.flags.push(flag);
      touch(step);
    }
  }
  timelineIsStale = true;
}

function takeState(trial) {
  drawState(trial);
  takeFlags(trial.flags);
  schedule();
  // One last frame follows the trial to its end.
  if (trial.end_reason) requestAnimationFrame(() => (byId("follow").checked = false));
  byId("follow").parentElement.hidden = Boolean(trial.end_reason);
}

async function start() {
  const found = await askFor(location.hash.match(/^#([es]\d+)$/)?.[1] ?? `e${byId("follow").checked ? stored : 1}`);
  if (found) {
    takeState(found.trial);
    draw();
  }
  follow(list.dataset.trial, {
    connection: (isOpen) => (byId("offline").hidden = isOpen),
    event(event) {
      takeEvent(event);
      if (view.isLoading && event.seq === stored) {
        view.isLoading = false;
        steps.forEach(touchAtOnce);
      }
    },
    delta({ step, kind, text, first }) {
      if (kind === "reasoning" && !view.reasoning) return;
      if (stepAt(step).stream(kind, text, first)) touch(steps[step]);
      schedule();
    },
    state: takeState,
  });
}

function show(anchor) {
  history.replaceState(null, "", anchor);
  wantedAnchor = anchor;
  schedule();
}

steer(cards, show);
addEventListener("hashchange", () => show(location.hash));
addEventListener("click", ({ target }) => target.hash && target.hash === location.hash && show(target.hash));
for (const name of ["scroll", "resize"]) addEventListener(name, schedule, { passive: true });
byId("toolbar").addEventListener("input", readFilters);
readFilters();
start();
