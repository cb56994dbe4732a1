// <result-chart> draws a Vega spec that the server wrote. It needs no translations, so admin pages use it too.
import { el, fill } from "../lib/dom.js";

/** @typedef {{title: string, lines: [string, string, string][]}} Tip */

const IMAGE_WIDTH = 800;
const MIN_ROW_SHARE = 0.6; // bars that would be squeezed further scroll instead

/**
 * @param {object} spec
 * @param {Element} within gives the font
 * @param {object} options
 */
async function viewOf(spec, within, options) {
  /** @type {any} */
  const { parse, View, expressionInterpreter } = await import("../../vendor/vega.js");
  // Expressions are interpreted, because the content security policy forbids compiling them.
  const view = new View(parse(spec, null, { ast: true }), { expr: expressionInterpreter, ...options });
  return view.signal("font", getComputedStyle(within).fontFamily);
}

/**
 * Return a PNG, dark on white whatever the theme, since it is bound for slides and documents.
 * @param {{vega: any, notes: string[]}} drawing
 * @param {string} text its title
 * @returns {Promise<Blob>}
 */
export async function imageOf({ vega, notes }, text) {
  const title = vega.autosize.type === "fit" ? { text, subtitle: notes, limit: IMAGE_WIDTH - 40 } : undefined;
  const height = vega.height + 40 + (title ? 80 : 0);
  const spec = { ...vega, title, width: IMAGE_WIDTH, height, padding: 20, background: "white" };
  const view = await viewOf(spec, document.body, { renderer: "none" });
  const canvas = await view.toCanvas(2);
  view.finalize();
  return new Promise((resolve) => canvas.toBlob(resolve));
}

/** A custom element, so that Vega lets go of it when it leaves the page. A template gives it `data-vega`. */
class ResultChart extends HTMLElement {
  /** @type {any} */
  vega;
  /** @type {((row: number) => void) | null} */
  onRow = null;
  /** @type {any} */
  #view;
  #size = "";
  #watcher = new ResizeObserver(() => requestAnimationFrame(() => this.#draw()));
  #tooltip = el("div", { class: "chart-tooltip", popover: "manual" });

  connectedCallback() {
    this.vega ??= JSON.parse(this.dataset.vega ?? "");
    this.style.setProperty("--natural-height", `${this.vega.height}px`);
    this.#watcher.observe(this);
  }

  disconnectedCallback() {
    this.#watcher.disconnect();
    this.#view?.finalize();
    this.#size = "";
  }

  async #draw() {
    const [width, room] = [this.clientWidth, this.clientHeight];
    const size = `${width}x${room}`;
    if (!width || size === this.#size) return;
    this.#size = size;
    const height = this.vega.usermeta?.flat ? Math.max(room, this.vega.height * MIN_ROW_SHARE) : room;
    const container = el("div");
    const view = await viewOf({ ...this.vega, width, height }, this, { renderer: "svg", container, hover: true });
    view.tooltip((/** @type {unknown} */ _, /** @type {MouseEvent} */ event, /** @type {any} */ item, /** @type {Tip} */ tip) =>
      this.#point(event, item, tip),
    );
    view.addEventListener("click", (/** @type {MouseEvent} */ event, /** @type {any} */ item) => {
      if (event.detail < 2 && this.#drills(item)) this.onRow?.(item.datum.row);
    });
    await view.runAsync();
    if (size !== this.#size) return view.finalize(); // it was resized or removed meanwhile
    this.#view?.finalize();
    this.#view = view;
    fill(this, container, this.#tooltip);
  }

  /** @param {any} item */
  #drills(item) {
    return Boolean(this.onRow) && Number.isInteger(item?.datum?.row);
  }

  /**
   * @param {MouseEvent | null} event null when the view ends
   * @param {any} item
   * @param {Tip | null} tip
   */
  #point(event, item, tip) {
    const box = this.#tooltip;
    this.classList.toggle("drills", Boolean(tip) && this.#drills(item));
    if (!box.isConnected) return;
    box.togglePopover(Boolean(tip));
    if (!tip || !event) return;
    const { clientX, clientY } = event;
    const lines = tip.lines.flatMap(([name, amount, colour]) => {
      const swatch = el("i");
      swatch.style.background = colour;
      return [el("span", {}, colour ? swatch : null, name), el("b", {}, amount)];
    });
    fill(box, tip.title ? el("strong", {}, tip.title) : null, lines);
    const left = clientX + 14 + box.offsetWidth < innerWidth ? clientX + 14 : clientX - 14 - box.offsetWidth;
    box.style.left = `${Math.max(4, left)}px`;
    box.style.top = `${Math.max(4, Math.min(clientY + 14, innerHeight - box.offsetHeight - 4))}px`;
  }
}
customElements.define("result-chart", ResultChart);
