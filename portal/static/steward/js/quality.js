// The quality page: draws a table's trend, and follows a run.
import { gettext } from "./lib/i18n.js";
import { resultChart } from "./results/chart.js";

const RELOAD_MS = 2500;

const trend = document.getElementById("trend");
if (trend) {
  const points = JSON.parse(trend.textContent).map(([at, value]) => ({
    label: at.slice(0, 16).replace("T", " "),
    at: Date.parse(at),
    value,
  }));
  const plan = {
    type: "line",
    measures: [0],
    first: 0,
    series: () => [{ name: "", points }],
    axis: { beginAtZero: false, suggestedMin: 99, suggestedMax: 100 },
    label: gettext("Chart of the score over time, in percent."),
  };
  trend.after(resultChart(plan, [{ name: "" }]));
}

// Not while the assistant's panel or a field is in use, which a reload would disturb.
if (document.querySelector("[data-running]")) {
  setInterval(() => document.activeElement === document.body && location.reload(), RELOAD_MS);
}
