// A change as a waterfall: the first period's total, a step for each part, and the second period's total.
import { gettext } from "../lib/i18n.js";
import { cellText } from "./display.js";

/** Return null unless the server has marked the result's columns as those of a change, and given their totals. */
export function planWaterfall(columns, rows) {
  const [before, after, change] = ["before", "after", "change"].map((role) =>
    columns.findIndex((column) => column.role === role),
  );
  if (before < 0 || !rows.length) return null;
  const grouped = (text) => cellText(text, columns[change]);
  const total = ({ name, total }) => ({ label: name, from: 0, to: Number(total), text: grouped(total), isTotal: true });
  const steps = [total(columns[before])];
  for (const row of rows) {
    const from = steps.at(-1).to;
    const size = Number(row[change]);
    const text = (size > 0 ? "+" : "") + grouped(row[change]);
    steps.push({ label: row[0] ?? gettext("(no value)"), from, to: from + size, text });
  }
  steps.push(total(columns[after]));
  return { type: "waterfall", measures: [change], first: change, steps };
}

/** Return Chart.js's data set, and where to cut the axis if steps that are small beside the totals would vanish. */
export function waterfallData(steps, colour) {
  const tint = ({ isTotal, from, to }) => colour(isTotal ? "series-5" : to < from ? "series-3" : "series-0");
  const levels = steps.map(({ to }) => to);
  const [low, high] = [Math.min(...levels), Math.max(...levels)];
  const span = high - low;
  const unit = 10 ** Math.floor(Math.log10(span));
  const cut = (near) => (span && near > 3 * span ? Math.floor((near - span / 2) / unit) * unit : undefined);
  const limits = high < 0 ? { max: -(cut(-high) ?? 0) } : { min: cut(low) };
  const data = steps.map(({ from, to }) => [from, to]);
  return { limits, dataset: { data, backgroundColor: steps.map(tint), borderRadius: 2, borderSkipped: false } };
}

/** A Chart.js plugin that joins the end of each bar to the next bar. */
export function connectors(steps, stroke) {
  function beforeDatasetsDraw({ ctx, scales: { x, y } }) {
    ctx.save();
    ctx.strokeStyle = stroke;
    ctx.beginPath();
    steps.slice(0, -1).forEach(({ to }, at) => {
      ctx.moveTo(x.getPixelForValue(to), y.getPixelForValue(at));
      ctx.lineTo(x.getPixelForValue(to), y.getPixelForValue(at + 1));
    });
    ctx.stroke();
    ctx.restore();
  }
  return { id: "connectors", beforeDatasetsDraw };
}
