// The trial page. It keeps every event, and draws only the cards that are near the screen.
import { plural } from "./dom.js";
import { follow } from "./feed.js";
import { onKeys } from "./keys.js";
import { Step, worst } from "./step.js";
import { drawState, drawTimeline } from "./summary.js";

const byId = (id) => document.getElementById(id);
const list = byId("steps");
const view = { trialPath: location.pathname, cited: new Map(), query: "", chosen: 0, transcriptOnly: "transcriptOnly" in list.dataset };
const steps = [];
const stepOfCard = new Map();
const stepOfEvent = [];
const stale = new Set(); // Cards to draw again once they are near.
const touched = new Set(); // Cards to filter again at the next frame.
const near = new Set();
let frame = 0;
let timelineIsStale = false;
let wantedAnchor = location.hash;

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) near[isIntersecting ? "add" : "delete"](stepOfCard.get(target));
  schedule();
}, { rootMargin: "1200px" });

function stepAt(number) {
  while (steps.length <= number) {
    const step = new Step(steps.length, view);
    steps.push(step);
    stepOfCard.set(step.card, step);
    step.card.hidden = !step.isWanted;
    list.append(step.card);
    watcher.observe(step.card);
    timelineIsStale = true;
  }
  return steps[number];
}

function touch(step) {
  stale.add(step);
  touched.add(step);
  schedule();
}

function schedule() {
  frame ||= requestAnimationFrame(draw);
}

function draw() {
  frame = 0;
  for (const step of touched) step.card.hidden = !step.isWanted;
  touched.clear();
  const isFollowing = byId("follow").checked;
  for (const step of isFollowing ? [...near, ...steps.slice(-3)] : near) if (stale.delete(step)) step.draw();
  if (timelineIsStale) drawTimeline(steps);
  timelineIsStale = false;
  const shown = steps.filter((step) => !step.card.hidden).length;
  byId("no-match").hidden = shown > 0 || !steps.length;
  byId("waiting").hidden = steps.length > 0;
  byId("event-count").textContent = plural(Math.max(stepOfEvent.length - 1, 0), "event");
  if (wantedAnchor) goToAnchor();
  else if (isFollowing && list.getBoundingClientRect().bottom > innerHeight - 24) scrollBy(0, list.getBoundingClientRect().bottom - innerHeight + 24);
}

function goToAnchor() {
  const [, kind, number] = wantedAnchor.match(/^#([es])(\d+)$/) ?? [];
  const step = kind === "e" ? stepOfEvent[number] : steps[number];
  if (kind && !step) return; // It has not arrived yet.
  wantedAnchor = "";
  if (!step) return;
  byId("follow").checked = false;
  list.querySelector(".chosen")?.classList.remove("chosen");
  view.chosen = kind === "e" ? Number(number) : 0;
  if (view.chosen) byId("flagged-seq").value = view.chosen;
  // Its neighbours too, or drawing them later would push it off the screen.
  for (const other of steps.slice(Math.max(step.number - 8, 0), step.number + 8)) if (stale.delete(other) || other === step) other.draw();
  step.card.hidden = false;
  const target = byId(`${kind}${number}`);
  target.scrollIntoView({ block: kind === "e" ? "center" : "start" });
  target.querySelector("summary, a")?.focus({ preventScroll: true });
}

function readFilters() {
  for (const box of document.querySelectorAll("[data-filter]")) view[box.dataset.filter] = box.checked;
  view.query = byId("search").value.trim().toLowerCase();
  steps.forEach(touch);
}

function takeFlags(flags) {
  view.cited.clear();
  for (const step of steps.filter((step) => step.flags.length)) {
    step.flags = [];
    touch(step);
  }
  for (const flag of flags) {
    for (const seq of flag.evidence) view.cited.set(seq, worst(view.cited.get(seq), flag.severity));
    for (const step of new Set(flag.evidence.map((seq) => stepOfEvent[seq]).filter(Boolean))) {
      step.flags.push(flag);
      touch(step);
    }
  }
  timelineIsStale = true;
}

follow(list.dataset.trial, {
  connection: (isOpen) => (byId("offline").hidden = isOpen),
  event(event) {
    const step = (stepOfEvent[event.seq] = stepAt(event.step));
    step.add(event);
    touch(step);
  },
  delta({ step, kind, text, first }) {
    if (kind === "reasoning" && !view.reasoning) return;
    if (stepAt(step).stream(kind, text, first)) touch(steps[step]);
    schedule();
  },
  state(trial) {
    drawState(trial);
    takeFlags(trial.flags);
    schedule();
    // One last frame follows the trial to its end.
    if (trial.end_reason) requestAnimationFrame(() => (byId("follow").checked = false));
    byId("follow").parentElement.hidden = Boolean(trial.end_reason);
  },
});

function jump(direction, wanted) {
  const edge = byId("toolbar").offsetHeight + 30;
  const distance = (step) => (step.card.getBoundingClientRect().top - edge) * direction;
  const candidates = steps.filter((step) => !step.card.hidden && wanted(step));
  const current = stepOfCard.get(document.activeElement.closest(".step"));
  const isAhead = (step) => (current ? (step.number - current.number) * direction > 0 : distance(step) > 0);
  const next = direction > 0 ? candidates.find(isAhead) : candidates.findLast(isAhead);
  if (next) show(`#s${next.number}`);
}

function show(anchor) {
  history.replaceState(null, "", anchor);
  wantedAnchor = anchor;
  schedule();
}

const KEYS = {
  "/": () => byId("search").focus(),
  j: () => jump(1, () => true),
  k: () => jump(-1, () => true),
  n: () => jump(1, (step) => step.flags.length),
  p: () => jump(-1, (step) => step.flags.length),
  f: () => byId("follow").click(),
  r: () => byId("review").click(),
  h() {
    const seq = byId("flagged-seq");
    seq.value = document.activeElement.closest(".event")?.id.slice(1) ?? seq.value;
    byId("by-hand").open = true;
    (seq.value ? byId("flagged-summary") : seq).focus();
  },
};

onKeys(KEYS);
byId("search").addEventListener("keydown", ({ key, target }) => key === "Enter" && target.blur());
addEventListener("hashchange", () => show(location.hash));
addEventListener("click", ({ target }) => target.hash && target.hash === location.hash && show(target.hash));
// Scrolling back is a wish to read, so following stops.
addEventListener("wheel", (event) => event.deltaY < 0 && (byId("follow").checked = false), { passive: true });
addEventListener("touchmove", () => (byId("follow").checked = false), { passive: true });
addEventListener("keyup", ({ key }) => ["ArrowUp", "PageUp", "Home"].includes(key) && (byId("follow").checked = false));
byId("toolbar").addEventListener("input", readFilters);
readFilters();
