import { onKeys } from "./keys.js";

onKeys();
