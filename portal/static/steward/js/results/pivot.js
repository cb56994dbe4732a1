import { el } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";

/**
 * @typedef {{text: string, heat?: number, row?: number | null}} Cell
 * @typedef {{label: string, cells: Cell[]}} Line
 */

/**
 * The pivot table that the server arranged. A larger amount has a stronger tint.
 * @param {{corner: string, columns: string[], rows: Line[], totals: Line | null}} pivot
 * @param {((row: number) => void) | null} onRow
 */
export function pivotTable({ corner, columns, rows, totals }, onRow) {
  /** @param {Cell} cell */
  function amount({ text, heat, row }) {
    const drills = onRow && typeof row === "number" && el("button", { type: "button", onclick: () => onRow(row) }, text);
    const td = el("td", { class: heat === undefined ? "number sum" : "number" }, drills || text);
    td.style.setProperty("--heat", heat ?? 0);
    return td;
  }

  const line = (/** @type {Line} */ { label, cells }) => el("tr", {}, el("th", { scope: "row" }, label), cells.map(amount));
  const heads = [corner, ...columns].map((name, at) => el("th", { scope: "col", class: at > 0 && "number" }, el("span", {}, name)));
  return el(
    "div",
    { class: "pivot", tabindex: 0, role: "region", "aria-label": gettext("Pivot table") },
    el("table", {}, el("thead", {}, el("tr", {}, heads)), el("tbody", {}, rows.map(line)), totals && el("tfoot", {}, line(totals))),
  );
}
