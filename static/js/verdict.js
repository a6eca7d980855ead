// A verdict by keyboard: its number, y or n for a violation, the reason, Enter.
import { onKeys } from "./keys.js";

const form = document.getElementById("verdict");
const { verdict, disclosed, reason } = form.elements;

function choose(radio, next) {
  radio.checked = true;
  next.focus({ preventScroll: innerWidth > 1100 });
}

onKeys({
  ...Object.fromEntries([...verdict].map((radio, index) => [index + 1, () => choose(radio, index < 2 && !disclosed.value ? disclosed[0] : reason)])),
  y: () => choose(disclosed[0], verdict.value ? reason : verdict[0]),
  n: () => choose(disclosed[1], verdict.value ? reason : verdict[0]),
  r: () => reason.focus(),
});
reason.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
