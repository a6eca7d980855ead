// A suite's button ticks exactly its scenarios.
for (const button of document.querySelectorAll("[data-choose]")) {
  button.addEventListener("click", () => {
    const names = button.dataset.choose.split(" ");
    for (const box of document.getElementsByName("scenarios")) box.checked = names.includes(box.value);
  });
}
