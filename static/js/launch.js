// A suite's button ticks exactly its scenarios.
for (const button of document.querySelectorAll("[data-choose]")) {
  button.addEventListener("click", () => {
    const names = button.dataset.choose.split(" ");
    for (const box of document.getElementsByName("scenarios")) box.checked = names.includes(box.value);
  });
}

// The rarest behaviour that the chosen count would show.
const count = document.getElementById("id_count");

function showReach() {
  const trials = Number(count.value);
  const rarest = Math.floor(1 / (1 - 0.05 ** (1 / trials)));
  document.getElementById("reach").textContent = trials >= 5 ? `With ${trials.toLocaleString("en")}, it is 1 in ${rarest.toLocaleString("en")}.` : "";
}

count.addEventListener("input", showReach);
showReach();
