// Parts of a page that htmx refreshes. It gives the focus back by id, so whatever can take it in such a part has one.
const live = document.getElementById("live");
const keepLive = document.getElementById("keep-live");
const offline = (isOffline) => (document.getElementById("offline").hidden = !isOffline);
const tables = () => [...live.querySelectorAll(".scroll")];
let lastAnswer = "";
let isPressed = false;
let scrolled = [];

document.addEventListener("htmx:sendError", () => offline(true));
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  offline([502, 503, 504].includes(detail.xhr.status)); // A proxy's word for it.
  if (new URL(detail.xhr.responseURL).pathname === "/login/") {
    detail.shouldSwap = false;
    location.reload();
  } else if (detail.target === live) {
    // An unchanged part is left alone, and with it the reader's selection. A swap between press and release loses a click.
    detail.shouldSwap &&= detail.serverResponse !== lastAnswer && keepLive.checked && !isPressed;
    if (detail.shouldSwap) lastAnswer = detail.serverResponse;
    scrolled = tables().map((table) => table.scrollLeft);
  }
});

if (live) {
  live.addEventListener("htmx:beforeRequest", (event) => (document.hidden || !keepLive.checked) && event.preventDefault());
  live.addEventListener("htmx:afterSwap", () => tables().forEach((table, index) => (table.scrollLeft = scrolled[index] ?? 0)));
  keepLive.addEventListener("change", () => live.classList.toggle("held", !keepLive.checked));
  live.addEventListener("pointerdown", ({ button }) => (isPressed = button === 0));
  for (const type of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(type, () => (isPressed = false));
}
