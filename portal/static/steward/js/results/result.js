import { AGENT, get, request } from "../lib/api.js";
import { copy } from "../lib/clipboard.js";
import { button, el, fill, icon, notice } from "../lib/dom.js";
import { format, gettext, ngettext } from "../lib/i18n.js";
import { toastError } from "../lib/toast.js";
import { alertAddress } from "./alert.js";
import { resultChart } from "./chart.js";
import { exportStatus, FORMATS, saveFile, startExport } from "./export.js";
import { isFigures, resultTable } from "./table.js";

/**
 * One query's answer: a chart if one suits, the table, the SQL and the download. A tool's listing has no SQL.
 * @param {any} result
 * @param {object} [options]
 * @param {any} [options.chart] the saved spec, or null for the automatic chart
 * @param {((spec: any) => unknown) | null} [options.onChart] stores the spec that the reader has edited
 * @param {((row: any[]) => void) | null} [options.onDrill] is given the row of a bar, point or table row that is clicked
 * @param {boolean} [options.bare] only the chart, or else the table, filling the parent element
 * @param {string} [options.title] the question, which names downloaded files
 * @param {any} [options.actions] more buttons for the header
 * @param {boolean} [options.inEditor]
 */
export function resultCard(result, options = {}) {
  if (result.deferred) return deferredCard(result, options);
  const { chart = result.chart ?? null, onDrill = null, bare = false, actions = [], inEditor = false } = options;
  const onChart = options.onChart ?? (result.id && !bare ? (spec) => keepChart(result, spec) : null);
  const title = result.title || options.title || result.columns.map(({ name }) => name).join(", ");
  const count = result.rows.length;
  const queried = result.sql !== "";
  const none = () => el("p", { class: "no-rows muted" }, gettext("No rows match."));
  const otherwise = bare ? () => (count > 0 ? resultTable(result, onDrill) : none()) : null;
  const drawn = (queried || bare) && resultChart(result, { chart, onChart, onDrill, title, otherwise });
  if (bare) return el("div", { class: "bare-result" }, drawn.element, onChart && drawn.edit);
  return el(
    "section",
    { class: queried && isFigures(result) ? "result figures" : "result" },
    el(
      "header",
      {},
      icon(queried ? "database" : "list"),
      queried && el("b", {}, result.source),
      el("span", { class: "muted" }, format(ngettext("%(count)s row", "%(count)s rows", count), { count })),
      queried && !inEditor && editorLink(result),
      queried && button("content_copy", gettext("Copy SQL"), () => copy(result.sql), "quiet"),
      result.id && button("download", "CSV", () => download(result, title).catch(toastError), "quiet"),
      drawn && [drawn.image, drawn.edit],
      alertLink(result),
      actions,
    ),
    result.truncated && !inEditor && cutOff(result, title), // the editor has a caveat and its own buttons for this
    drawn && drawn.element,
    resultTable(result, onDrill),
    count === 0 && !result.truncated && none(),
    queried && el("details", { class: "sql" }, el("summary", {}, "SQL"), el("pre", {}, result.sql)),
  );
}

/** A large result is fetched once it is scrolled to, so that opening a long thread does not load them all. */
function deferredCard({ id }, options) {
  const holder = el("div", { class: "deferred" });
  const load = async () => {
    try {
      fill(holder, resultCard(await get(`${AGENT}/results/${id}`), options)).classList.remove("deferred");
    } catch (error) {
      fill(holder, notice("danger", "error", error.message), button("refresh", gettext("Try again"), load));
    }
  };
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.at(-1).isIntersecting) return;
    watcher.disconnect();
    load();
  });
  watcher.observe(holder);
  return fill(holder, el("p", { class: "muted", role: "status" }, gettext("Loading the table…")));
}

// After the #, the SQL can be of any length, and its values stay out of a proxy's log.
function editorLink({ source, sql }) {
  const href = `/sql-editor#${new URLSearchParams({ source, sql })}`;
  return el("a", { class: "button quiet", href, target: "_top" }, icon("terminal"), gettext("Send to editor"));
}

function alertLink(result) {
  const href = alertAddress(result);
  return href ? el("a", { class: "button quiet", href, target: "_top" }, icon("add_alert"), gettext("Alert me")) : [];
}

function cutOff({ source, sql, rows }, title) {
  const exports = el("div");
  const offer = ([kind, name]) => {
    const start = () =>
      startExport(source, sql, kind, title).then((started) => exports.append(exportStatus(started)), toastError);
    return button("download", format(gettext("Export all as %(format)s"), { format: name }), start, "quiet");
  };
  const cut = format(gettext("Only the first %(count)s rows are here."), { count: rows.length });
  return notice(
    "warning truncated",
    "warning",
    el("span", {}, cut),
    sql ? Object.entries(FORMATS).map(offer) : [],
    exports,
  );
}

// Fetched rather than linked, so that a refusal is a message and not a broken file.
async function download({ id }, title) {
  saveFile(await (await request(`${AGENT}/results/${id}/csv`)).blob(), title, "csv");
}

function keepChart(result, chart) {
  result.chart = chart;
  return request(`${AGENT}/results/${result.id}/chart`, "PUT", { chart });
}
