import { AGENT, request } from "../lib/api.js";
import { copy } from "../lib/clipboard.js";
import { button, el, icon, notice } from "../lib/dom.js";
import { format, gettext, ngettext } from "../lib/i18n.js";
import { toastError } from "../lib/toast.js";
import { resultChart } from "./chart.js";
import { isFigures, planChart } from "./shape.js";
import { resultTable } from "./table.js";

/** One query's answer: a chart if one suits, the table, the SQL and the download. A tool's listing has no SQL. */
export function resultCard(result) {
  const count = result.rows.length;
  const queried = result.sql !== "";
  const plan = queried && planChart(result);
  const cut = gettext("Only the first %(count)s rows are here, and in the CSV. Narrow the question to see the rest.");
  return el(
    "section",
    { class: queried && isFigures(result) ? "result figures" : "result" },
    el(
      "header",
      {},
      icon(queried ? "database" : "list"),
      queried && el("b", {}, result.source),
      el("span", { class: "muted" }, format(ngettext("%(count)s row", "%(count)s rows", count), { count })),
      queried && button("content_copy", gettext("Copy SQL"), () => copy(result.sql), "quiet"),
      result.id && button("download", "CSV", () => download(result).catch(toastError), "quiet"),
    ),
    result.truncated && notice("warning truncated", "warning", format(cut, { count })),
    plan && resultChart(plan, result.columns),
    resultTable(result),
    count === 0 && el("p", { class: "no-rows muted" }, gettext("No rows match.")),
    queried && el("details", { class: "sql" }, el("summary", {}, "SQL"), el("pre", {}, result.sql)),
  );
}

// Fetched rather than linked, so that a refusal is a message and not a broken file.
async function download(result) {
  const response = await request(`${AGENT}/results/${result.id}/csv`);
  const href = URL.createObjectURL(await response.blob());
  el("a", { href, download: `${result.source || "steward"}-${result.id.slice(0, 8)}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
