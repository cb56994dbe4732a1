import { el, fill } from "../lib/dom.js";
import { format, gettext, language } from "../lib/i18n.js";
import { cellText, tickText } from "./display.js";
import { amount } from "./shape.js";
import { connectors, waterfallData } from "./waterfall.js";

const BAR_HEIGHT = 28;
const NAMES_SHARE = 0.36; // the most of the chart's width that the names take
const FIGURES_SHARE = 0.3;
const TICK_ROOM = 14;
const short = (signDisplay) =>
  new Intl.NumberFormat(language, { notation: "compact", maximumSignificantDigits: 4, signDisplay });
const [shortTotal, shortStep] = ["auto", "exceptZero"].map(short);

/**
 * Draws a plan as shape.js makes them, which may also have a `label` for the picture and settings for its `axis`.
 * A custom element, so that Chart.js lets go of it when it leaves the page.
 */
class ResultChart extends HTMLElement {
  #chart;
  #plot = el("div", { class: "plot" });
  #redraw = () => this.#draw();

  async connectedCallback() {
    this.measure ??= this.plan.first;
    const bars = this.plan.type === "bar" ? this.plan.series(this.measure)[0].points.length : this.plan.steps?.length;
    if (bars) this.#plot.style.height = `${bars * BAR_HEIGHT + 36}px`;
    fill(this, this.plan.measures.length > 1 && this.#picker(), this.#plot);
    addEventListener("themechange", this.#redraw);
    await import("../../../unfold/js/chart/chart.js"); // sets window.Chart
    this.#draw();
  }

  disconnectedCallback() {
    removeEventListener("themechange", this.#redraw);
    this.#chart?.destroy();
  }

  #picker() {
    const buttons = this.plan.measures.map((measure) => {
      const onclick = ({ target }) => {
        for (const other of buttons) other.ariaPressed = other === target;
        this.measure = measure;
        this.#draw();
      };
      const pressed = String(measure === this.measure);
      return el("button", { type: "button", "aria-pressed": pressed, onclick }, this.columns[measure].name);
    });
    return el("div", { class: "segments", role: "group", "aria-label": gettext("Column to chart") }, buttons);
  }

  #draw() {
    if (!this.isConnected || !window.Chart) return;
    const style = getComputedStyle(this);
    const colour = (name) => style.getPropertyValue(`--${name}`);
    const label = format(gettext("Chart of %(column)s. The table has the same values."), {
      column: this.columns[this.measure].name,
    });
    const canvas = el("canvas", { role: "img", "aria-label": this.plan.label ?? label });
    Object.assign(Chart.defaults, { color: colour("muted"), borderColor: colour("line"), animation: false });
    Chart.defaults.font.family = style.fontFamily;
    this.#chart?.destroy();
    fill(this.#plot, canvas);
    const { plan, measure } = this;
    const figures = this.columns[measure];
    const drawing = plan.steps
      ? waterfall(plan.steps, figures, colour)
      : configuration(plan, plan.series(measure), figures, colour);
    if (this.onDrill && !plan.steps) Object.assign(drawing.options, this.#drilling(canvas));
    this.#chart = new Chart(canvas, drawing);
  }

  #drilling(canvas) {
    const onClick = (event, marks, chart) => {
      // Several lines have a point at the same date, and the one nearest to the pointer is meant.
      const [mark] = marks.toSorted((a, b) => Math.abs(a.element.y - event.y) - Math.abs(b.element.y - event.y));
      if (mark) this.onDrill(chart.data.datasets[mark.datasetIndex].data[mark.index].point.row);
    };
    return { onClick, onHover: (_, marks) => (canvas.style.cursor = marks.length > 0 ? "pointer" : "") };
  }
}
customElements.define("result-chart", ResultChart);

export function resultChart(plan, columns, onDrill) {
  return Object.assign(el("result-chart", { "data-type": plan.type }), { plan, columns, onDrill });
}

function configuration({ type, axis }, series, figures, colour) {
  const [along, across] = type === "bar" ? ["y", "x"] : ["x", "y"];
  const labels = new Map(series.flatMap(({ points }) => points.map(({ at, label }) => [at, label])));
  const datasets = series.map(({ name, points }, index) => ({
    label: name,
    data: points.map((point) => ({
      point,
      [along]: type === "bar" ? point.label : point.at,
      [across]: amount(point.value),
    })),
    backgroundColor: colour(`series-${index}`),
    borderColor: colour(`series-${index}`),
    pointRadius: points.length > 40 ? 0 : 2.5,
    segment: { borderDash: ({ p1DataIndex }) => (points[p1DataIndex].unfinished ? [4, 4] : undefined) },
  }));
  const callbacks = {
    title: ([{ raw }]) => raw.point.label,
    label: ({ raw, dataset }) => ` ${dataset.label} ${cellText(raw.point.value, figures)}`,
  };
  return {
    type,
    data: { datasets },
    options: {
      indexAxis: along,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", axis: along, intersect: false },
      elements: { bar: { borderRadius: 4 }, line: { borderWidth: 1.75, borderJoinStyle: "round" } },
      scales: {
        [along]: type === "bar" ? nameAxis(labels) : timeAxis(labels),
        [across]: { ...amountAxis(figures), ...axis },
      },
      plugins: {
        legend: { display: series.length > 1, position: "bottom", labels: { boxWidth: 10, boxHeight: 10 } },
        tooltip: { callbacks },
      },
    },
  };
}

// The names go down the left and the amounts down the right, exact if they fit.
// The bars show steps, so the axis need not start at 0.
function waterfall(steps, figures, colour) {
  const column = (texts) => ({ type: "category", labels: [...steps.keys()], offset: true, ...texts });
  function figure(at) {
    const { text, from, to, isTotal } = steps[at];
    const fits = steps.every((step) => widthOf(step.text, this) <= this.chart.width * FIGURES_SHARE);
    return fits ? text : (isTotal ? shortTotal : shortStep).format(to - from);
  }
  const ticks = { autoSkip: false, crossAlign: "far", color: colour("text"), callback: figure };
  const { dataset, limits } = waterfallData(steps, colour);
  return {
    type: "bar",
    data: { labels: [...steps.keys()], datasets: [dataset] },
    plugins: [connectors(steps, colour("edge"))],
    options: {
      indexAxis: "y",
      maintainAspectRatio: false,
      interaction: { mode: "nearest", axis: "y", intersect: false },
      scales: {
        x: { ...amountAxis(figures), ...limits },
        y: column(nameAxis(new Map(steps.map(({ label }, at) => [at, label])))),
        figures: column({ axis: "y", position: "right", grid: { display: false }, ticks, afterFit: makeRoom }),
      },
      plugins: {
        legend: { display: false },
        tooltip: {
          callbacks: {
            title: ([{ dataIndex }]) => steps[dataIndex].label,
            label: ({ dataIndex }) => ` ${steps[dataIndex].text}`,
          },
        },
      },
    },
  };
}

function amountAxis(figures) {
  const callback = (number) => tickText(number, figures);
  return { beginAtZero: true, border: { display: false }, ticks: { maxTicksLimit: 6, callback } };
}

// A name that is too wide is shortened, and a period goes on two lines.
function nameAxis(labels) {
  function callback(at) {
    const fits = (text) => widthOf(text, this) <= this.chart.width * NAMES_SHARE;
    const shorten = (text) => {
      if (fits(text)) return text;
      const letters = [...text].slice(0, 80);
      while (letters.length > 1 && !fits(`${letters.join("")}…`)) letters.pop();
      return `${letters.join("")}…`;
    };
    const name = String(labels.get(at));
    const lines = name.split(/(?<= –) /);
    return !fits(name) && lines.length === 2 ? lines.map(shorten) : shorten(name);
  }
  return { grid: { display: false }, ticks: { autoSkip: false, callback }, afterFit: makeRoom };
}

// Chart.js gives an axis a fixed share of the width, and cuts the start off a longer label: a sign, or a first digit.
function makeRoom(axis) {
  axis.width = Math.max(0, ...axis.ticks.flatMap(({ label }) => label).map((text) => widthOf(text, axis))) + TICK_ROOM;
}

function widthOf(text, { ctx }) {
  ctx.save();
  ctx.font = `${Chart.defaults.font.size}px ${Chart.defaults.font.family}`;
  const { width } = ctx.measureText(text);
  ctx.restore();
  return width;
}

// Linear in time, so that a missing month takes up its room; labelled only where there is data.
function timeAxis(labels) {
  const instants = [...labels.keys()].sort((a, b) => a - b);
  return {
    type: "linear",
    bounds: "data",
    grid: { display: false },
    afterBuildTicks: (axis) => (axis.ticks = instants.map((value) => ({ value }))),
    ticks: { maxRotation: 0, autoSkipPadding: 32, callback: (at) => labels.get(at) },
  };
}
