// A result's chart: asks the server how to draw it, shows that, and lets the reader change or download it.
import { request } from "../lib/api.js";
import { button, el, fill, iconButton } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { toastError } from "../lib/toast.js";
import { chartControls } from "./chart-editor.js";
import { saveFile } from "./export.js";
import { pivotTable } from "./pivot.js";
import { imageOf } from "./plot.js";
import { isFigures } from "./table.js";
import { isMeasure } from "./values.js";

/** @typedef {import("./chart-editor.js").Spec} Spec */

/**
 * Return the chart's element, and the buttons that edit it and download it.
 * @param {any} result
 * @param {object} options
 * @param {Spec | null} options.chart
 * @param {((spec: Spec | null) => unknown) | null} options.onChart
 * @param {((row: unknown[]) => void) | null} options.onDrill
 * @param {string} options.title
 * @param {(() => Element) | null} options.otherwise what to show if there is no chart, where no table follows
 */
export function resultChart(result, { chart, onChart, onDrill, title, otherwise }) {
  const { columns, rows, truncated, sql } = result;
  const drawable = rows.length > 0 && columns.some(isMeasure);
  const onRow = onDrill && ((/** @type {number} */ row) => onDrill(rows[row]));
  const controls = el("div", { class: "chart-controls", hidden: true });
  const picture = el("div", { class: "picture" });
  const element = el("div", { class: "chart", hidden: true }, controls, picture);
  const edit = iconButton("bar_chart", gettext("Edit chart"), toggle);
  const image = button("image", "PNG", () => download().catch(toastError), "quiet");
  /** @type {any} */
  let drawing;
  let latest = 0;
  /** @type {Promise<unknown>} */
  let saving = Promise.resolve();

  async function download() {
    saveFile(await imageOf(drawing, title), title, "png");
  }

  function toggle() {
    controls.hidden = !controls.hidden;
    edit.ariaExpanded = String(!controls.hidden);
    if (drawing) reveal();
    else load();
  }

  function reveal() {
    element.hidden = controls.hidden && !picture.hasChildNodes();
  }

  /** @param {Spec | null} spec */
  function change(spec) {
    chart = spec;
    // One after another, so that the last choice is the one that is kept.
    saving = saving.then(() => onChart?.(spec)).catch(toastError);
    load();
  }

  async function load() {
    const asked = ++latest;
    element.ariaBusy = "true";
    try {
      const response = await request("/api/v1/charts", "POST", { result: { columns, rows, truncated, sql }, chart });
      const answer = await response.json();
      if (asked !== latest) return;
      drawing = answer;
      show();
    } catch (error) {
      if (asked !== latest) return;
      const retry = button("refresh", gettext("Try again"), load, "quiet");
      fill(picture, el("p", { class: "muted" }, /** @type {Error} */ (error).message, retry), otherwise?.());
    }
    element.ariaBusy = null;
    reveal();
  }

  function show() {
    const { type, vega, pivot, notes, unfit } = drawing;
    const plot = vega && !saidByTable() && Object.assign(el("result-chart", { "data-type": type }), { vega, onRow });
    const said = [unfit, ...notes].filter(Boolean).join(" ");
    const shown = plot || (pivot && pivotTable(pivot, onRow)) || otherwise?.();
    fill(picture, shown, said ? el("p", { class: "muted", role: "status" }, said) : null);
    image.hidden = !vega;
    const focused = controls.querySelector(":focus")?.getAttribute("name");
    fill(controls, chartControls(result, drawing, chart ?? {}, change));
    if (focused) controls.querySelector(`[name=${focused}]`)?.focus();
  }

  function saidByTable() {
    return !otherwise && (chart?.type ?? "figure") === "figure" && isFigures(result);
  }

  image.hidden = true;
  edit.hidden = !drawable;
  edit.ariaExpanded = "false";
  if (drawable && !saidByTable()) load();
  else fill(picture, otherwise?.());
  reveal();
  return { element, edit, image };
}
