// Single-key shortcuts. They are off while someone types, and Escape leaves the field. The account page can switch them off.
// A key with no action presses the element that names it in `aria-keyshortcuts`.
export function onKeys(actions = {}) {
  document.documentElement.dataset.keys = localStorage.shortcuts ?? "on";
  if (localStorage.shortcuts === "off") return;
  addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
    if (isTyping && event.key === "Escape") event.target.blur();
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const named = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
    const action = actions[event.key] ?? (named && (() => named.click()));
    if (!action) return;
    event.preventDefault();
    action();
  });
}
