// Lays tiles out on twelve columns, and lets their owner move and resize them by pointer or by keyboard.
import { GridStack } from "../../vendor/gridstack.js";
import { format, gettext } from "../lib/i18n.js";

/** @typedef {{id: number, x: number, y: number, width: number, height: number}} Place */
/** @typedef {{id: string, x: number, y: number, w: number, h: number, el: HTMLElement}} GridNode */

const COLUMNS = 12;
const ROW_PIXELS = 64;
const MAX_HEIGHT = 30;
// Below this, boards.css stacks the tiles. The grid keeps its places, so a phone never changes the layout.
const STACKED_PIXELS = 560;
/** @type {Record<string, [number, number]>} */
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Grid {
  /** @type {any} */
  #stack;

  /**
   * @param {HTMLElement} element
   * @param {((places: Place[]) => void) | null} onMove called with all tiles; null if they cannot be moved
   */
  constructor(element, onMove) {
    const options = { cellHeight: ROW_PIXELS, margin: 6, handle: ".tile > header", animate: false, staticGrid: !onMove };
    this.#stack = /** @type {any} */ (GridStack).init({ ...options, auto: false, resizable: { handles: "se" } }, element);
    this.save = () => onMove?.(this.#nodes.map(({ id, x, y, w, h }) => ({ id: Number(id), x, y, width: w, height: h })));
    this.#stack.on("dragstop resizestop", () => setTimeout(this.save)); // once the others have made room
    new ResizeObserver(() => {
      const stacked = element.clientWidth < STACKED_PIXELS;
      element.classList.toggle("stacked", stacked);
      this.#stack.setStatic(stacked || !onMove);
    }).observe(element);
  }

  /** @returns {GridNode[]} */
  get #nodes() {
    return this.#stack.engine.nodes;
  }

  /** @param {{element: HTMLElement, place: Place}[]} tiles in reading order, in place of those that it has */
  show(tiles) {
    this.#stack.removeAll();
    this.#stack.batchUpdate();
    for (const { element, place } of tiles) {
      this.#stack.el.append(element);
      const { id, x, y, width: w, height: h } = place;
      this.#stack.makeWidget(element, { id: String(id), x, y, w, h, minW: Math.min(w, 2), maxH: MAX_HEIGHT });
    }
    this.#stack.batchUpdate(false);
  }

  /**
   * An arrow key moves a tile, and with Shift resizes it.
   * @param {HTMLElement} element
   * @param {KeyboardEvent} event
   * @returns {string} where it is now, for a screen reader; empty for any other key
   */
  press(element, event) {
    const node = this.#nodes.find(({ el }) => el === element);
    if (!node || !STEPS[event.key]) return "";
    event.preventDefault();
    const [across, down] = STEPS[event.key];
    if (event.shiftKey) this.#stack.update(element, { w: Math.min(node.w + across, COLUMNS - node.x), h: Math.max(node.h + down, 1) });
    else if (across) this.#moveAcross(node, across);
    else this.#moveDown(node, down);
    /** @type {HTMLElement} */ (event.target).focus(); // the grid puts its elements in reading order again
    this.save();
    const message = gettext("Column %(x)s, row %(y)s, %(width)s wide and %(height)s high");
    return format(message, { x: node.x + 1, y: node.y + 1, width: node.w, height: node.h });
  }

  /**
   * It trades places with a tile that it runs into.
   * @param {GridNode} node
   * @param {number} step
   */
  #moveAcross(node, step) {
    const touches = (/** @type {GridNode} */ other) => (step > 0 ? other.x === node.x + node.w : other.x + other.w === node.x);
    const other = this.#nodes.find((each) => each.y === node.y && touches(each));
    if (!other) {
      this.#stack.update(node.el, { x: Math.min(Math.max(node.x + step, 0), COLUMNS - node.w) });
      return;
    }
    const [left, right] = step > 0 ? [node, other] : [other, node];
    const swapped = new Map([[right, left.x], [left, left.x + right.w]]);
    this.#stack.load(this.#nodes.map((each) => ({ id: each.id, x: swapped.get(each) ?? each.x, y: each.y, w: each.w, h: each.h })), false);
  }

  /**
   * Tiles rise into any gap, so one step is past the next tile.
   * @param {GridNode} node
   * @param {number} step
   */
  #moveDown(node, step) {
    const inLine = this.#nodes.filter(({ x, y, w }) => x < node.x + node.w && node.x < x + w && (y - node.y) * step > 0);
    const [next] = inLine.sort((a, b) => (a.y - b.y) * step);
    if (next) this.#stack.update(node.el, { y: step > 0 ? next.y + next.h : next.y });
  }
}
