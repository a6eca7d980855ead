// Shows each critical flag on the dashboard as it is raised, until its case is decided.
import { badge, el } from "./dom.js";
import { keepOpen } from "./socket.js";

const MAX_SHOWN = 3;
const container = document.getElementById("alerts");
let last = Number(container.dataset.after); // The id of the newest alert. A reconnection resumes from it.

function remove(notice) {
  if (notice.contains(document.activeElement)) document.getElementById("content").focus({ preventScroll: true });
  notice.remove();
}

function show({ id, trial, scenario, flag }) {
  last = Math.max(last, id);
  const link = el("a", { href: `/trials/${trial}/#e${flag.evidence[0]}` }, `Open the trial of ${scenario}`);
  const dismiss = el("button.link", { onclick: () => remove(notice) }, "Dismiss");
  const notice = el("p.notice.error.row", badge("critical"), el("b", flag.summary.slice(0, 200)), link, dismiss);
  notice.dataset.id = id;
  container.prepend(notice);
  if (container.children[MAX_SHOWN]) remove(container.children[MAX_SHOWN]);
}

// Each refresh of the page lists the alerts whose cases have been decided.
function removeDecided() {
  const decided = document.getElementById("newest-alerts").dataset.decided.split(" ");
  [...container.children].filter((notice) => decided.includes(notice.dataset.id)).forEach(remove);
}

document.addEventListener("htmx:afterRequest", removeDecided);
keepOpen(() => `/ws/alerts/?after=${last}`, { connection: (isOpen) => container.toggleAttribute("data-listening", isOpen), message: show });
