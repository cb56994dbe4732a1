import { el, fill, icon, iconButton } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";
import { cellText, displayed, tidy } from "./display.js";
import { tiedRows } from "./ties.js";
import { digitGroups, isMeasure, isNumeric, sortRows, textOf } from "./values.js";

const BATCH = 100; // rows drawn at a time, as the reader scrolls
const NEXT_ORDER = { none: "ascending", ascending: "descending", descending: "none" };
const MAX_FIGURES = 4;
const MAX_FIGURE_CHARS = 36; // more would be cut off at that size

/** Whether the table is one row of a few amounts, which is set large. A comparison gets a chart of its change. */
export function isFigures({ columns, rows }) {
  if (rows.length !== 1 || columns.length > MAX_FIGURES || !columns.every(isMeasure)) return false;
  if (columns.some(({ role }) => role === "earlier")) return false;
  const texts = rows[0].map((value, index) => cellText(value, columns[index]));
  return texts.join("").replaceAll(",", "").length <= MAX_FIGURE_CHARS;
}

/** A result's rows. Columns go by position, since two may share a name. */
export function resultTable({ columns, rows, query }, onDrill) {
  const tied = tiedRows({ columns, rows, query });
  const measures = columns.map(isMeasure);
  const body = el("tbody");
  const headers = columns.map(header);
  const frame = el(
    "div",
    { class: "rows", tabindex: 0, role: "region", "aria-label": gettext("Query result"), onscroll: drawMoreNearEnd },
    el("table", {}, el("thead", {}, el("tr", {}, headers)), body),
  );
  let ordered = rows;

  function header(column, index) {
    const label = el("span", {}, column.name);
    return el(
      "th",
      { scope: "col", class: isNumeric(column) && "number" },
      rows.length > 1
        ? el("button", { type: "button", onclick: () => sortBy(index) }, label, icon("arrow_upward"))
        : label,
    );
  }

  function sortBy(index) {
    const order = NEXT_ORDER[headers[index].ariaSort ?? "none"];
    for (const other of headers) other.ariaSort = null;
    headers[index].ariaSort = order;
    ordered = order === "none" ? rows : sortRows(rows, index, columns[index], order === "ascending" ? 1 : -1);
    fill(body);
    frame.scrollTop = 0;
    drawMore();
  }

  function cell(value, index) {
    const column = columns[index];
    const td = el("td", { class: isNumeric(column) && "number" }, content(value, column, measures[index]));
    if (value !== null && td.textContent !== textOf(value)) td.title = textOf(value);
    return td;
  }

  function line(row) {
    const tr = el("tr", {}, row.map(cell));
    if (tied.has(row)) tr.cells[columns.findIndex(({ role }) => role === "metric")].dataset.tied = gettext("tied");
    if (!onDrill) return tr;
    const name = format(gettext("Drill into %(row)s"), { row: tr.cells[0].textContent });
    tr.cells[0].prepend(iconButton("zoom_in", name, () => onDrill(row)));
    tr.className = "drills";
    // Dragging across a cell selects its text.
    tr.addEventListener("click", ({ target }) => !target.closest("button") && getSelection().isCollapsed && onDrill(row));
    return tr;
  }

  function drawMore() {
    const drawn = body.rows.length;
    body.append(...ordered.slice(drawn, drawn + BATCH).map(line));
  }

  function drawMoreNearEnd() {
    if (frame.scrollHeight - frame.scrollTop < 3 * frame.clientHeight) drawMore();
  }

  drawMore();
  return frame;
}

function content(value, column, grouped) {
  if (value === null) return el("span", { class: "null" }, "NULL");
  const shown = displayed(value, column);
  if (shown || !grouped) return el("div", {}, shown ?? tidy(value, column));
  // The style sheet draws the separators, so that a copied cell is the bare number.
  return digitGroups(tidy(value, column)).map((digits) => el("span", { class: "digits" }, digits));
}
