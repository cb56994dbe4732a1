// The controls that change a chart. Each change gives a new spec, as governance/charts/spec.py defines it.
import { button, el } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";

/**
 * @typedef {string | number} ColumnRef
 * @typedef {{type?: string, x?: ColumnRef, series?: ColumnRef, y?: ColumnRef[], limit?: number, zero?: boolean}} Spec
 * @typedef {{name: string, role: string | null}} Column
 * @typedef {{type: string, columns: Column[], chosen: {x?: number[], y?: number[], series?: number | null}}} Drawing
 */

const TYPES = {
  figure: gettext("Figure with trend"),
  line: gettext("Line chart"),
  area: gettext("Area chart"),
  bar: gettext("Bar chart"),
  stacked_bar: gettext("Stacked bars"),
  grouped_bar: gettext("Grouped bars"),
  combo: gettext("Bars and line"),
  donut: gettext("Donut chart"),
  scatter: gettext("Scatter plot"),
  waterfall: gettext("Waterfall chart"),
  pivot: gettext("Pivot table"),
  table: gettext("Table only"),
};
const WITH_SERIES = ["line", "area", "bar", "stacked_bar", "grouped_bar", "scatter", "pivot"];
const ONE_AMOUNT = ["donut", "waterfall", "scatter", "pivot"];
const LIMITS = [3, 5, 8, 10, 15, 25, 50];

/**
 * @param {{columns: {name: string, role?: string}[]}} result
 * @param {Drawing} drawing
 * @param {Spec} spec
 * @param {(spec: Spec | null) => void} change
 */
export function chartControls(result, { type, columns, chosen }, spec, change) {
  // A metric query's columns are named in their reader's language, and SQL may use a name twice.
  const names = result.columns.map(({ name }) => name);
  const byName = !result.columns[0].role && new Set(names).size === names.length && !names.includes("");
  const ref = (/** @type {number} */ position) => (byName ? names[position] : position);
  const having = (/** @type {string[]} */ ...roles) => [...columns.keys()].filter((at) => roles.includes(columns[at].role ?? ""));
  /** @type {(positions: number[]) => [ColumnRef, string][]} */
  const named = (positions) => positions.map((at) => [ref(at), columns[at].name]);
  const groups = having("time", "dimension");
  const measures = having("measure");
  const { x = [], y = [], series = null } = chosen;

  /** @param {Spec} changes */
  function set(changes) {
    const next = JSON.parse(JSON.stringify({ ...spec, ...changes }));
    change(Object.keys(next).length > 0 ? next : null);
  }

  /**
   * @param {keyof Spec} name
   * @param {string} label
   * @param {[unknown, string][]} options
   * @param {unknown} current
   */
  function choice(name, label, options, current) {
    const all = [[undefined, gettext("Automatic")], ...options];
    const select = el("select", { name }, all.map(([value, text]) => el("option", { selected: value === current }, text)));
    select.addEventListener("change", () => {
      const value = all[select.selectedIndex][0];
      // A scatter plot has an amount where other charts have a group.
      const moved = name === "type" && (value === "scatter") !== (spec.type === "scatter");
      set({ [name]: value, ...(moved && { x: undefined, y: undefined }) });
    });
    return el("label", {}, el("span", {}, label), select);
  }

  /** @param {number} position */
  function amount(position) {
    const others = y.filter((each) => each !== position);
    const alone = ONE_AMOUNT.includes(type) || series !== null;
    const next = alone ? [position] : y.includes(position) ? others : [...y, position];
    const onclick = () => next.length > 0 && set({ y: next.slice(-8).map(ref) });
    const pressed = String(y.includes(position));
    return el("button", { type: "button", name: `y${position}`, "aria-pressed": pressed, onclick }, columns[position].name);
  }

  const drawn = type !== "table";
  const along = type === "scatter" ? measures : groups;
  const splits = WITH_SERIES.includes(type) && groups.length > (type === "scatter" ? 0 : 1);
  const [xLabel, seriesLabel] =
    type === "pivot" ? [gettext("Rows"), gettext("Columns")] : [gettext("Axis"), gettext("Colour by")];
  /** @type {[ColumnRef, string]} */
  const none = ["", gettext("None")];
  const ranked = !["scatter", "pivot", "figure"].includes(type) && (series !== null || columns[x[0]]?.role === "dimension");
  const limits = [...new Set([...LIMITS, spec.limit ?? LIMITS[0]])].sort((a, b) => a - b);
  const zero = el("input", { type: "checkbox", name: "zero", checked: spec.zero !== false });
  zero.addEventListener("change", () => set({ zero: zero.checked ? undefined : false }));
  return [
    choice("type", gettext("Chart type"), Object.entries(TYPES), spec.type),
    drawn && along.length > 1 && choice("x", xLabel, named(along), x.length === 1 ? ref(x[0]) : undefined),
    splits && choice("series", seriesLabel, [none, ...named(groups)], series === null ? "" : ref(series)),
    drawn && ranked && choice("limit", gettext("Show the largest"), limits.map((each) => [each, String(each)]), spec.limit),
    drawn &&
      measures.length > 1 &&
      el("div", { class: "segments", role: "group", "aria-label": gettext("Column to chart") }, measures.map(amount)),
    ["line", "scatter"].includes(type) && el("label", { class: "zero" }, zero, gettext("Start at zero")),
    Object.keys(spec).length > 0 && button("undo", gettext("Reset"), () => change(null), "quiet"),
  ];
}
