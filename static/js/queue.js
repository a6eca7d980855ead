import { onKeys } from "./keys.js";

onKeys({ n: () => document.getElementById("next").click() });
