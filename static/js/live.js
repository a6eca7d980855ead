// Parts of a page that htmx refreshes.
let lastAnswer = "";
const offline = (isOffline) => (document.getElementById("offline").hidden = !isOffline);

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  offline(false);
  if (new URL(detail.xhr.responseURL).pathname === "/login/") {
    detail.shouldSwap = false;
    location.reload();
  } else if (detail.target.id === "live") {
    // An unchanged part is left alone, and with it the reader's selection and focus.
    detail.shouldSwap &&= detail.serverResponse !== lastAnswer;
    lastAnswer = detail.serverResponse;
  }
});
document.addEventListener("htmx:sendError", () => offline(true));
