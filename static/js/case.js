// Draws the events that a case's flags cite, as the trial page does.
import "./verdict.js";
import { observation } from "./observations.js";

const trialPath = document.getElementById("whole-trial").pathname;

for (const event of JSON.parse(document.getElementById("cited").textContent)) {
  const row = observation(event, { trialPath, tone: event.severity, href: `${trialPath}#e${event.seq}` });
  document.querySelector(`[data-step="${event.step}"]`).append(row);
}

// The opinion replaces its button, often below the edge of the screen.
const opinion = document.getElementById("opinion");

opinion?.addEventListener("htmx:afterSwap", () => {
  opinion.focus({ preventScroll: true });
  opinion.scrollIntoView({ block: "nearest" });
});
