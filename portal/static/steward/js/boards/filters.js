// A board's period and filters, as a row of chips. What the reader chooses is kept in the address, after the #.
import { pickOne, pickPeriod, pickValues } from "../builder/pickers.js";
import * as queries from "../builder/query.js";
import { button, el, fill, icon, iconButton } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";
import { toast } from "../lib/toast.js";
import { oneAtATime } from "./forms.js";

/** @import { Dates, Part, Query, Reading } from "../builder/query.js" */
/** @import { Board } from "./page.js" */
/** @import { Outcome } from "./tile.js" */

const DATE_KEYS = /** @type {const} */ (["period", "start_date", "end_date"]);
const WITHHELD = "…";

/** @param {string} text such as "not region=Asia" */
function parts(text) {
  const [, not, name, value] = text.match(/^(not )?([^=]*)=(.*)$/s) ?? [];
  return { name: name ?? text, value: value ?? "", negated: Boolean(not) };
}

export class Filters {
  /** @type {Map<string, Promise<Reading>>} what fits each tile's metrics */
  #readings = new Map();
  /** @type {Map<string, string>} */
  #labels = new Map();

  /**
   * @param {HTMLElement} element
   * @param {{board: () => Board, outcomes: () => Outcome[], onChange: () => void, onSave: (selection: object) => Promise<void>}} page
   */
  constructor(element, page) {
    this.element = element;
    this.page = page;
    addEventListener("hashchange", () => location.hash !== "#main" && page.onChange());
  }

  /** What the reader has chosen in place of the board's own, as the results call takes it. */
  get chosen() {
    const given = [...new URLSearchParams(location.hash.slice(1))];
    return new URLSearchParams(given.filter(([key]) => ["filter", ...DATE_KEYS].includes(key)));
  }

  /** @returns {Dates} */
  get dates() {
    const { chosen } = this;
    if (!DATE_KEYS.some((key) => chosen.has(key))) return this.page.board().dates;
    return Object.fromEntries(DATE_KEYS.map((key) => [key, chosen.get(key) || undefined]));
  }

  /** A reader learns the board's own filters from the tiles that took them, with any value that is withheld. */
  get filters() {
    if (this.chosen.has("filter")) return this.chosen.getAll("filter").filter(Boolean);
    return this.page.board().filters ?? [...new Set(this.page.outcomes().flatMap(({ filters = [] }) => filters))];
  }

  /** What the reader has chosen, as the `read_board` tool takes it. */
  get context() {
    const { period, start_date: start = "", end_date: end = "" } = this.dates;
    const dates = period ?? (start || end ? `${start}..${end}` : "none");
    return {
      dates: DATE_KEYS.some((key) => this.chosen.has(key)) ? dates : "",
      board_filters: this.chosen.has("filter") ? this.filters.join("\n") || "none" : "",
    };
  }

  draw() {
    const period = queries.datesText(this.dates);
    const changed = this.chosen.size > 0;
    const hadFocus = this.element.contains(document.activeElement);
    const names = [...new Set(this.filters.map((text) => parts(text).name))];
    fill(
      this.element,
      period
        ? chip(gettext("Period"), period, () => this.#choosePeriod(), () => this.#setDates({}))
        : adder(gettext("Period"), () => this.#choosePeriod()),
      names.map((name) => this.#chip(name)),
      adder(gettext("Filter"), () => this.#addFilter()),
      changed && button("undo", gettext("Reset"), () => this.#set(new URLSearchParams()), "quiet"),
      changed && this.page.board().mine && button("save", gettext("Save for everyone"), oneAtATime(() => this.#save()), "quiet"),
    );
    if (hadFocus) this.element.querySelector("button")?.focus();
  }

  /** Once the tiles have run, their metrics say what the filters' dimensions are called. */
  async label() {
    if (this.filters.length > 0) await this.#dimensions();
    this.draw();
  }

  /** @param {string} name */
  #chip(name) {
    const own = this.filters.map(parts).filter((each) => each.name === name);
    const values = own.map(({ value }) => value || gettext("(empty)")).join(", ");
    const text = own[0].negated ? format(gettext("Without %(condition)s"), { condition: values }) : values;
    return chip(this.#labels.get(name) ?? name, text, () => this.#chooseValues(name), () => this.#setValues(name, []));
  }

  async #dimensions() {
    const asked = this.page.outcomes().flatMap(({ result }) => (result?.query ? [result.query] : []));
    const readings = asked.map(({ source, metric, list }) => {
      const bare = /** @type {Query} */ ({ source, metric, list });
      const key = JSON.stringify(bare);
      if (!this.#readings.has(key)) this.#readings.set(key, queries.read(bare));
      return this.#readings.get(key)?.catch(() => void this.#readings.delete(key));
    });
    /** @type {Map<string, Part & {query: Query}>} */
    const found = new Map();
    for (const reading of await Promise.all(readings)) {
      for (const part of reading?.dimension_choices ?? []) {
        if (reading && !found.has(part.name)) found.set(part.name, { ...part, query: reading.query });
        this.#labels.set(part.name, part.label);
      }
    }
    return found;
  }

  async #choosePeriod() {
    const reading = await this.#dimensions().then(() => [...this.#readings.values()][0]);
    const dates = await pickPeriod(/** @type {Reading} */ ({ query: this.dates, fiscal: reading?.fiscal }));
    if (dates) this.#setDates(dates);
  }

  async #addFilter() {
    const choices = [...(await this.#dimensions()).values()].sort((a, b) => a.label.localeCompare(b.label));
    if (choices.length === 0) return toast(gettext("No tile here has a metric to filter."), 4000);
    const dimension = await pickOne(gettext("Filter"), choices);
    if (dimension) await this.#chooseValues(dimension.name);
  }

  /** @param {string} name */
  async #chooseValues(name) {
    const dimension = (await this.#dimensions()).get(name);
    if (!dimension) return toast(gettext("No tile here has a metric to filter."), 4000);
    const own = this.filters.map(parts).filter((each) => each.name === name && each.value !== WITHHELD);
    const values = own.map(({ value }) => ({ name: value, label: value }));
    const chosen = await pickValues(dimension.query, dimension, { label: "", texts: [], dimension: name, values, negated: own[0]?.negated });
    if (chosen) this.#setValues(name, chosen.values.map((value) => `${chosen.negated ? "not " : ""}${name}=${value}`));
  }

  /** @param {Dates} dates */
  #setDates(dates) {
    const { chosen } = this;
    for (const key of DATE_KEYS) chosen.delete(key);
    for (const key of DATE_KEYS) if (dates[key] || key === "period") chosen.set(key, dates[key] ?? "");
    this.#set(chosen);
  }

  /**
   * @param {string} name
   * @param {string[]} texts
   */
  #setValues(name, texts) {
    const { chosen } = this;
    const kept = this.filters.filter((text) => parts(text).name !== name && parts(text).value !== WITHHELD);
    chosen.set("filter", "");
    for (const text of [...kept, ...texts]) chosen.append("filter", text);
    this.#set(chosen);
  }

  /** @param {URLSearchParams} chosen */
  #set(chosen) {
    history.replaceState(null, "", location.pathname + (chosen.size > 0 ? `#${chosen}` : ""));
    this.page.onChange();
  }

  async #save() {
    await this.page.onSave({ ...this.dates, filters: this.filters });
    history.replaceState(null, "", location.pathname);
    this.draw();
    toast(gettext("The board now opens with these filters."), 3000);
  }
}

/**
 * @param {string} kind
 * @param {string} text
 * @param {() => unknown} edit
 * @param {() => unknown} remove
 */
function chip(kind, text, edit, remove) {
  return el(
    "span",
    { class: "chip" },
    el("button", { type: "button", onclick: oneAtATime(edit) }, el("small", {}, `${kind} `), text),
    iconButton("close", format(gettext("Remove %(name)s"), { name: kind }), oneAtATime(remove)),
  );
}

/**
 * @param {string} label
 * @param {() => unknown} add
 */
function adder(label, add) {
  return el("button", { type: "button", class: "add", onclick: oneAtATime(add) }, icon("add"), label);
}
