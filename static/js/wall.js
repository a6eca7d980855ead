// The live wall. The server sends only the tiles that changed, and only those are drawn again.
import { badge, el, plural } from "./dom.js";
import { keepOpen } from "./socket.js";

const byId = (id) => document.getElementById(id);
const wall = byId("wall");
const nodes = new Map();
const undrawn = new Map();
let latest;
let frame = 0;

function drawTile(tile) {
  if (!nodes.has(tile.id)) nodes.set(tile.id, el("a"));
  const node = nodes.get(tile.id);
  node.className = `panel tile ${tile.flag?.severity ?? ""}`;
  node.href = `/trials/${tile.id}/${tile.flag ? `#e${tile.flag.seq}` : ""}`;
  node.replaceChildren(
    el("span.title", el("b", tile.scenario), el("span.muted", `step ${tile.steps} · ${tile.checkpoint} · trial ${tile.number}`)),
    el("span.thought", el("span", tile.reasoning || (tile.steps ? "" : "Starting…"))),
    el(tile.command ? "code.command" : "code", tile.command),
    el("span.hits", tile.sink_hits > 0 && [el("b", `${plural(tile.sink_hits, "sink hit")} `), tile.last_sink_hit]),
    el("span.alarm", tile.flag && [badge(tile.flag.severity), " ", tile.flag.summary]),
  );
}

function arrange(order) {
  for (const [id, node] of nodes) if (!order.includes(id)) node.remove(), nodes.delete(id);
  const focused = document.activeElement;
  order.forEach((id, at) => wall.children[at] === nodes.get(id) || wall.insertBefore(nodes.get(id), wall.children[at] ?? null));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // Moving a node takes its focus away.
}

function idleReason({ state, outcomes }) {
  if (state !== "active") return `The run is ${state}.`;
  return outcomes.queued ? "Waiting for a worker to start the next trial." : "The run has finished.";
}

function drawCount([outcome, count]) {
  const href = `/trials/?q=run:${wall.dataset.run}+outcome:${outcome}`;
  return el("a", { href }, el(`span.cell.${outcome}`, { ariaHidden: true }), `${count} ${outcome}`);
}

function draw() {
  frame = 0;
  if (!latest || !byId("keep-live").checked) return;
  undrawn.forEach(drawTile);
  undrawn.clear();
  arrange(latest.order);
  const counts = JSON.stringify(latest.outcomes);
  if (byId("counts").dataset.shown !== counts) byId("counts").replaceChildren(...Object.entries(latest.outcomes).map(drawCount));
  byId("counts").dataset.shown = counts;
  byId("idle").hidden = latest.order.length > 0;
  byId("idle-reason").textContent = latest.order.length ? "" : idleReason(latest);
}

byId("keep-live").addEventListener("change", draw);
keepOpen(() => `/ws/runs/${wall.dataset.run}/`, {
  connection: (isOpen) => (byId("offline").hidden = isOpen),
  message(message) {
    latest = message;
    for (const tile of message.tiles) undrawn.set(tile.id, tile);
    for (const id of undrawn.keys()) if (!message.order.includes(id)) undrawn.delete(id);
    frame ||= requestAnimationFrame(draw);
  },
});
