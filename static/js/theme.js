// Loaded before the page is drawn, so that a chosen theme never flashes the other one.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

document.addEventListener("click", (event) => {
  if (!event.target.closest("#theme")) return;
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
  dispatchEvent(new Event("themechange"));
});
