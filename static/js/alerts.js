// Shows each critical flag on the dashboard as it is raised.
import { badge, el } from "./dom.js";

const SHOWN = 3;
const holder = document.getElementById("alerts");

function show({ trial, scenario, flag }) {
  const link = el("a", { href: `/trials/${trial}/#e${flag.evidence[0]}` }, `Open the trial of ${scenario}`);
  const dismiss = el("button.link", { onclick: () => notice.remove() }, "Dismiss");
  const notice = el("p.notice.error.row", badge("critical"), el("b", flag.summary.slice(0, 200)), link, dismiss);
  holder.prepend(notice);
  holder.children[SHOWN]?.remove();
}

function connect() {
  const socket = new WebSocket(`${location.protocol === "https:" ? "wss" : "ws"}://${location.host}/ws/alerts/`);
  socket.onopen = () => (holder.dataset.listening = "");
  socket.onmessage = ({ data }) => show(JSON.parse(data));
  socket.onclose = () => setTimeout(connect, 3000);
}

connect();
