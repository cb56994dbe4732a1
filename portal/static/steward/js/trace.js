import { request } from "./lib/api.js";
import { fill, notice } from "./lib/dom.js";
import { parseExact } from "./lib/json.js";
import { resultCard } from "./results/result.js";

const outcome = document.getElementById("outcome");

async function rerun({ elements: { source, sql } }) {
  const query = { source: source.value, sql: sql.value };
  const result = parseExact(await (await request("/api/v1/query", "POST", query)).text());
  return [...result.caveats.map((caveat) => notice("warning", "info", caveat)), resultCard({ ...query, ...result })];
}

document.getElementById("rerun")?.addEventListener("click", async ({ currentTarget: run }) => {
  run.disabled = true;
  fill(outcome, await rerun(run.form).catch((error) => notice("danger", "error", error.message)));
  run.disabled = false;
});
