import { request } from "./lib/api.js";
import { fill, notice } from "./lib/dom.js";
import { parseExact } from "./lib/json.js";
import { resultCard } from "./results/result.js";

const [sql, run, outcome] = ["sql", "run", "outcome"].map((id) => document.getElementById(id));

run.addEventListener("click", async () => {
  const { source } = sql.dataset;
  run.disabled = true;
  try {
    const response = await request("/api/v1/query", "POST", { source, sql: sql.textContent });
    const result = parseExact(await response.text());
    const caveats = result.caveats.map((caveat) => notice("warning", "warning", caveat));
    fill(outcome, caveats, resultCard({ ...result, source }));
  } catch (error) {
    fill(outcome, notice("danger", "error", error.message));
  }
  run.disabled = false;
});
