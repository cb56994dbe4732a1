// Which picture suits a result. When in doubt, none: the table is always there.
import { cellText } from "./display.js";
import { isMeasure, isNumeric, textOf } from "./values.js";
import { planWaterfall } from "./waterfall.js";

const MAX_FIGURES = 4;
const MAX_FIGURE_CHARS = 36; // more would be cut off at that size
const MAX_BARS = 25;
const MAX_LINES = 6;
const ISO_DATE = /^\d{4}(-\d\d(-\d\d([T ]\d\d:.+)?)?)?$/;
const YEAR = /year|연도|년/i;

/** Whether the result is one row of a few amounts, which read best as large figures. */
export function isFigures({ columns, rows }) {
  if (rows.length !== 1 || columns.length > MAX_FIGURES || !columns.every(isMeasure)) return false;
  const texts = rows[0].map((value, index) => cellText(value, columns[index]));
  return texts.join("").replaceAll(",", "").length <= MAX_FIGURE_CHARS;
}

/**
 * Return null, or {type, measures, first, series}: the positions of the columns that can be drawn, the one to start
 * with, and a function from such a position to [{name, points: [{label, at, value, row}]}].
 * One measure is drawn at a time, because two on one axis would suggest a common unit.
 * The parts of a change are a waterfall, whose plan has `steps` in place of `series`.
 */
export function planChart({ columns, rows, truncated }) {
  const waterfall = planWaterfall(columns, rows);
  if (waterfall) return waterfall;
  if (truncated || rows.length < 2) return null;
  const positions = [...columns.keys()];
  const cells = (index) => rows.map((row) => row[index]);
  // What a query adds to a metric, such as its change or share, is for the table.
  const charted = (column) => isMeasure(column) && (column.role ?? "metric") === "metric";
  const measures = positions.filter((index) => charted(columns[index]) && drawable(cells(index)));
  const others = positions.filter((index) => !isMeasure(columns[index]) && new Set(cells(index).map(textOf)).size > 1);
  const time = others.find((index) => isTime(columns[index], cells(index)));
  const names = others.filter((index) => index !== time && !isNumeric(columns[index]));
  if (!measures.length) return null;

  const rankedBy = measures.find((index) =>
    monotonic(
      cells(index)
        .filter((value) => value !== null)
        .map(amount),
    ),
  );
  if (time !== undefined && others.length === names.length + 1 && names.length <= 1) {
    const isRanking = rankedBy !== undefined && !names.length && !monotonic(cells(time).map(instant));
    const plan = !isRanking && lines(columns, rows, time, names[0]);
    if (plan) return { ...plan, measures, first: measures[0] };
  }
  const labels = others.filter((index) => !names.length || index === time || names.includes(index));
  const plan = labels.length > 0 && labels.length <= 2 && bars(columns, rows, labels);
  return plan ? { ...plan, measures, first: columns[0].role ? measures[0] : (rankedBy ?? measures[0]) } : null;
}

function lines(columns, rows, time, name) {
  const groups = [...Map.groupBy(rows, (row) => (name === undefined ? "" : cellText(row[name], columns[name])))];
  const traceable = ([, group]) => group.length > 2 && distinct(group.map((row) => instant(row[time])));
  if (groups.length > MAX_LINES || !groups.every(traceable)) return null;
  const point = (row, measure) => ({
    label: dateLabel(row[time], columns[time]),
    at: instant(row[time]),
    value: row[measure],
    row,
    unfinished: row[time] === columns[time].unfinished,
  });
  const trace = (group, measure) => group.map((row) => point(row, measure)).sort((a, b) => a.at - b.at);
  return {
    type: "line",
    series: (measure) => groups.map(([name, group]) => ({ name, points: trace(group, measure) })),
  };
}

function bars(columns, rows, positions) {
  const labels = rows.map((row) => positions.map((index) => cellText(row[index], columns[index])).join(" · "));
  if (rows.length > MAX_BARS || !distinct(labels)) return null;
  const points = (measure) => rows.map((row, at) => ({ label: labels[at], at, value: row[measure], row }));
  return { type: "bar", series: (measure) => [{ name: "", points: points(measure) }] };
}

export function amount(value) {
  return value === null ? null : Number(textOf(value));
}

function drawable(values) {
  const amounts = values.filter((value) => value !== null).map(amount);
  return amounts.length > 1 && amounts.every(Number.isFinite);
}

// SQLite has no date type and months are often text, so the values decide. Four digits alone could be any code.
function isTime(column, values) {
  const dated = (value) => ISO_DATE.test(textOf(value)) && (textOf(value).length > 4 || YEAR.test(column.name));
  return values.every((value) => dated(value) && !Number.isNaN(instant(value)));
}

function instant(value) {
  return Date.parse(textOf(value));
}

function dateLabel(value, column) {
  return cellText(value, column).replace(/[T ]00:00:00$/, "");
}

function monotonic(numbers) {
  return [1, -1].some((sign) => numbers.every((number, at) => at === 0 || sign * (number - numbers[at - 1]) >= 0));
}

function distinct(values) {
  return new Set(values).size === values.length;
}
