// Draws the results that a notification holds.

import { parseExact } from "./lib/json.js";
import { resultCard } from "./results/result.js";

for (const holder of document.querySelectorAll("[data-section]")) {
  const { result, chart, title } = parseExact(holder.getAttribute("data-section"));
  holder.append(resultCard(result, { chart, title, bare: true }));
}
