// The checkpoint form: choosing a preset fills in its usual base URL, and choosing a listed model fills in its name.
const usual = JSON.parse(document.getElementById("usual-addresses").textContent);
const field = (name) => document.getElementById(`id_${name}`);
let hasChosen = false;

field("preset").addEventListener("change", ({ target }) => {
  const address = field("base_url");
  if (!address.value || Object.values(usual).includes(address.value)) address.value = usual[target.value] ?? "";
});
document.getElementById("model-list").addEventListener("click", ({ target }) => {
  const [name, first, more] = [target.dataset.model, field("model"), field("more_models")];
  if (!name) return;
  if (!more || !hasChosen || !first.value) first.value = name;
  else if (name !== first.value) more.value = [...new Set([...more.value.split("\n"), name])].filter(Boolean).join("\n");
  hasChosen = true;
});
