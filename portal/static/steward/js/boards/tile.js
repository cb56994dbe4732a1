// One tile: its title, its result or its error, when it ran, and its menu.
import { field, pick, pickOne } from "../builder/pickers.js";
import { datesText } from "../builder/query.js";
import { AGENT, request, send } from "../lib/api.js";
import { confirmDanger } from "../lib/dialog.js";
import { button, el, fill, icon, iconButton } from "../lib/dom.js";
import { format, gettext, language } from "../lib/i18n.js";
import { renderMarkdown } from "../lib/markdown.js";
import { toastError } from "../lib/toast.js";
import { alertAddress } from "../results/alert.js";
import { resultCard } from "../results/result.js";
import { formDialog, oneAtATime, textBox } from "./forms.js";
import { TITLE_CHARS } from "./pin.js";

/** @import { Dates, Query } from "../builder/query.js" */
/** @import { Place } from "./grid.js" */
/**
 * @typedef {{code?: string, message: string}} Problem
 * @typedef {Place & {title?: string, text?: string, error?: Problem}} Tile
 * @typedef {{sql: string, columns: {name: string}[], caveats: string[], query?: Query}} Result
 * @typedef {object} Chart
 * @typedef {{id: number, title?: string, error?: Problem, result?: Result, chart?: Chart | null, source?: string,
 *   dates?: Dates, filters?: string[], notes?: string[], whole?: boolean, seconds?: number}} Outcome
 * @typedef {{url: string, mine: boolean, onRun: (tile: TileView) => void, onEdit: () => Promise<void>,
 *   onKey: (element: HTMLElement, event: KeyboardEvent) => void}} Page
 */

const TEXT_CHARS = 5000;
const clock = new Intl.DateTimeFormat(language, { timeStyle: "short" });

export class TileView {
  /** @type {Outcome | undefined} */
  outcome;
  #title = el("h2");
  #notes = el("div", { class: "tile-notes" });
  #body = el("div", { class: "tile-body" });
  #footer = el("footer");

  /**
   * @param {Tile} tile
   * @param {Page} page
   */
  constructor(tile, page) {
    this.tile = tile;
    this.page = page;
    this.url = `${page.url}/tiles/${tile.id}`;
    const mover = page.mine && iconButton("drag_indicator", gettext("Move with the arrow keys. Hold Shift to resize."), () => {}, "quiet mover");
    if (mover) mover.addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => page.onKey(this.element, event));
    const menu = (page.mine || !(tile.text || tile.error)) && iconButton("more_horiz", gettext("Tile menu"), oneAtATime(() => this.#menu()));
    this.section = el(
      "section",
      { class: `grid-stack-item-content tile ${tile.text ? "text" : ""}` },
      el("header", {}, this.#title, mover, menu),
      this.#notes,
      this.#body,
      this.#footer,
    );
    this.element = el("div", { class: "grid-stack-item" }, this.section);
    this.update(tile);
  }

  /** @param {Tile} tile as the board's layout has it now */
  update(tile) {
    this.tile = tile;
    // A result's title may show more, as its values were looked up among the reader's rows.
    this.#setTitle((!this.page.mine && this.outcome?.title) || tile.title);
    if (tile.text) fill(this.#body, renderMarkdown(el("div", { class: "prose" }), tile.text));
  }

  /** The last result stays, dimmed, so that the board does not jump. */
  wait() {
    this.section.ariaBusy = "true";
    if (!this.outcome) fill(this.#body, el("p", { class: "tile-state" }, gettext("Loading…")));
  }

  /** @param {Outcome} outcome */
  show(outcome) {
    const { title, error, result, dates = {}, notes = [], seconds = 0 } = outcome;
    this.outcome = outcome;
    this.section.ariaBusy = "false";
    this.#setTitle(title ?? (error?.code === "tile_hidden" && !this.page.mine ? "" : this.tile.title));
    fill(this.#notes, notes.map((note) => el("p", { title: note }, icon("filter_alt_off"), el("span", {}, note))));
    if (error || !result) {
      fill(this.#body, error && this.#failure(error));
      fill(this.#footer);
      return;
    }
    const onChart = this.page.mine ? (/** @type {Chart | null} */ chart) => this.#saveChart(chart) : undefined;
    fill(this.#body, resultCard({ ...result, source: outcome.source }, { bare: true, chart: outcome.chart, onChart, title }));
    const took = format(gettext("%(count)s s"), { count: Math.max(Number(Number(seconds).toFixed(1)), 0.1) });
    fill(
      this.#footer,
      result.caveats.length > 0 && caveats(result.caveats),
      el("span", { title: datesText({ ...dates, period: undefined }) }, datesText(dates)),
      el("time", {}, `${clock.format(new Date())} · ${took}`),
    );
  }

  /** @param {string} [title] */
  #setTitle(title = "") {
    Object.assign(this.#title, { textContent: title, title });
    this.section.ariaLabel = title || null;
  }

  /** @param {Problem} error */
  #failure({ code, message }) {
    const hidden = code === "tile_hidden";
    const state = el("div", { class: `tile-state ${hidden ? "" : "failed"}` }, icon(hidden ? "lock" : "error"), el("p", {}, message));
    if (hidden) state.append(button("", gettext("Request access"), oneAtATime(() => this.#requestAccess(state))));
    else if (code !== "tile_broken") state.append(button("refresh", gettext("Try again"), oneAtATime(() => this.page.onRun(this))));
    return state;
  }

  /** @param {HTMLElement} state */
  async #requestAccess(state) {
    const reason = el("textarea", { rows: 3, maxlength: 1000, required: true, autofocus: true });
    const save = () => request(`${this.url}/access`, "POST", { reason: reason.value });
    if (!(await formDialog(gettext("Request access"), [field(gettext("Reason"), reason)], gettext("Send"), save))) return;
    state.lastChild?.replaceWith(el("a", { href: "/requests" }, gettext("Requested. See your requests.")));
  }

  async #menu() {
    const { mine } = this.page;
    const alert = alertAddress(this.outcome?.result);
    const actions = [
      this.outcome?.whole && { name: "chat", label: gettext("Ask about it in chat"), act: () => this.#openInChat() },
      this.outcome?.result && { name: "table", label: gettext("Show the table and SQL"), act: () => this.#showTable() },
      alert && { name: "alert", label: gettext("Alert me"), act: () => location.assign(alert) },
      !this.tile.text && { name: "run", label: gettext("Run again"), act: () => this.page.onRun(this) },
      mine && { name: "edit", label: this.tile.text ? gettext("Edit the text") : gettext("Rename"), act: () => this.#edit() },
      mine && { name: "remove", label: gettext("Remove from the board"), act: () => this.#remove() },
    ];
    const chosen = await pickOne(this.#title.textContent || gettext("Tile menu"), actions.filter((each) => !!each));
    await chosen?.act();
  }

  /** The new thread starts with the tile's answer, under the board's filters, so the next message can refine it. */
  async #openInChat() {
    const { title: message, source, result } = this.outcome ?? {};
    const asked = result?.query ? { message, query: result.query } : { tool: "run_select_query", arguments: { source, sql: result?.sql } };
    const { thread_id: thread } = await send(`${AGENT}/chat`, "POST", asked);
    location.assign(`/ai/chat?${new URLSearchParams({ thread })}`);
  }

  #showTable() {
    const { title = "", source, result, chart } = this.outcome ?? {};
    return pick(title, () => [el("div", { class: "tile-table" }, resultCard({ ...result, source }, { chart, title }))]);
  }

  async #edit() {
    const { title = "", text } = this.tile;
    const box = text ? textArea(text) : textBox(title, TITLE_CHARS);
    const [key, label] = text ? ["text", gettext("Text, in Markdown")] : ["title", gettext("Title")];
    let expected = text ?? title;
    const save = () =>
      send(this.url, "PATCH", { [key]: box.value, expected: { [key]: expected } }).catch(async (error) => {
        if (error.code !== "edit_conflict") throw error;
        await this.page.onEdit();
        expected = this.tile.text ?? this.tile.title ?? "";
        throw new Error(format(gettext("It was changed elsewhere to “%(text)s”. Save again to replace that."), { text: expected }));
      });
    if (await formDialog(text ? gettext("Edit the text") : gettext("Rename"), [field(label, box)], gettext("Save"), save)) await this.page.onEdit();
  }

  async #remove() {
    if (!(await confirmDanger(gettext("Remove this tile?"), gettext("This cannot be undone."), gettext("Remove")))) return;
    await request(this.url, "DELETE").finally(this.page.onEdit);
  }

  /** @param {Chart | null} chart */
  #saveChart(chart) {
    if (this.outcome) this.outcome.chart = chart;
    send(this.url, "PATCH", { chart: chart ?? {} }).then(this.page.onEdit, toastError);
  }
}

/** @param {string} text */
export function textArea(text) {
  return el("textarea", { rows: 6, maxlength: TEXT_CHARS, required: true, autofocus: true }, text);
}

/**
 * A tile has room for one line, which opens them all.
 * @param {string[]} texts
 */
function caveats(texts) {
  const onclick = oneAtATime(() => pick(gettext("About these figures"), () => texts.map((text) => el("p", {}, text))));
  return el("button", { type: "button", class: "tile-caveats", title: texts.join("\n"), onclick }, icon("info"), el("span", {}, texts.join(" ")));
}
