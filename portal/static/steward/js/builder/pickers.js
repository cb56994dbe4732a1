// The dialogs in which a part of a query is chosen. Each resolves to the choice, or to undefined if it is closed.
import { send } from "../lib/api.js";
import { button, composing, el, fill, iconButton } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { NO_DATES, NO_RANK, offered, PERIODS } from "./query.js";

/** @import { Filter, Part, Query, Reading } from "./query.js" */

const SEARCHED_FROM = 9; // a shorter list needs no search box
const LISTED = 200;
const TYPING_PAUSE = 350;
const MAX_RANK = 1000;

/**
 * @template T
 * @param {string} title
 * @param {(choose: (choice: T) => void) => unknown[]} content
 * @returns {Promise<T | undefined>}
 */
export function pick(title, content) {
  return new Promise((resolve) => {
    /** @type {T | undefined} */
    let chosen;
    const dialog = el("dialog", { class: "card chooser", "aria-label": title });
    const parts = content((choice) => {
      chosen = choice;
      dialog.close();
    });
    const close = iconButton("close", gettext("Close"), () => dialog.close());
    fill(dialog, el("div", {}, el("h2", {}, title), ...parts, close));
    // A click on the backdrop is one on the dialog itself, which its content otherwise covers.
    dialog.addEventListener("click", (/** @type {MouseEvent} */ event) => event.target === dialog && dialog.close());
    dialog.addEventListener("keydown", moveFocus);
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(chosen);
    });
    document.body.append(dialog);
    ignoreSecondClick();
    dialog.addEventListener("click", ignoreSecondClick);
    dialog.showModal();
  });
}

/** The second click of a double click would land on whatever the first one opened or uncovered. */
function ignoreSecondClick() {
  const ignore = (/** @type {MouseEvent} */ event) => {
    if (event.detail < 2) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", ignore, { capture: true, once: true });
}

/** @param {KeyboardEvent} event */
function moveFocus(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const dialog = /** @type {HTMLElement} */ (event.currentTarget);
  const stops = [...dialog.querySelectorAll("[type=search], .options :is(button, input)")];
  const at = stops.indexOf(/** @type {Element} */ (event.target));
  if (!step || at < 0 || composing(event)) return;
  event.preventDefault();
  /** @type {HTMLElement | undefined} */ (stops[at + step])?.focus();
}

/** @param {() => void} oninput */
function searchBox(oninput) {
  const name = gettext("Search");
  return el("input", { type: "search", placeholder: name, "aria-label": name, maxlength: 200, oninput });
}

/**
 * @param {Part[]} parts
 * @param {string} typed
 */
function matching(parts, typed) {
  const key = (/** @type {string} */ text) => text.normalize().toLowerCase().trim();
  return parts.filter(({ name, label }) => [name, label].some((text) => key(text).includes(key(typed))));
}

/** @param {string} text */
function remark(text) {
  return el("p", { class: "muted", role: "status" }, text);
}

/**
 * A list to choose one from. If it is long it has a search box, in which Enter takes the first match.
 * @template {Part} T
 * @param {T[]} parts
 * @param {(part: T) => void} choose
 */
function options(parts, choose) {
  const list = el("div", { class: "options" });
  const sources = new Set(parts.map(({ source }) => source));
  const option = (/** @type {T} */ part) =>
    el(
      "button",
      { type: "button", onclick: () => choose(part) },
      part.label,
      sources.size > 1 && el("small", {}, part.source),
    );
  const draw = () => {
    const found = /** @type {T[]} */ (matching(parts, search.value));
    const more = found.length > LISTED && remark(gettext("There are more. Type to find them."));
    fill(list, found.slice(0, LISTED).map(option), more, found.length === 0 && remark(gettext("Nothing matches.")));
  };
  const search = searchBox(draw);
  search.addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || composing(event)) return;
    event.preventDefault(); // or the key would go on to press the chip that gets the focus back
    list.querySelector("button")?.click();
  });
  draw();
  return [parts.length >= SEARCHED_FROM && search, list];
}

/**
 * @template {Part} T
 * @param {string} title
 * @param {T[]} parts
 * @returns {Promise<T | undefined>}
 */
export function pickOne(title, parts) {
  return pick(title, (choose) => options(parts, choose));
}

/**
 * @param {() => void} apply
 * @param {unknown[]} fields
 */
function form(apply, ...fields) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    apply();
  };
  return el("form", { onsubmit }, ...fields, el("button", { class: "button primary" }, gettext("Apply")));
}

/**
 * @param {string} name
 * @param {HTMLElement} control
 */
export function field(name, control) {
  return el("label", { class: "field" }, name, control);
}

/**
 * @param {Reading} reading
 * @returns {Promise<Partial<Query> | undefined>}
 */
export function pickPeriod(reading) {
  return pick(gettext("Period"), (choose) => {
    const day = (/** @type {string | undefined} */ value) => el("input", { type: "date", max: "8999-12-31", value });
    const [start, end] = [day(reading.query.start_date), day(reading.query.end_date)];
    const limit = () => (end.min = start.value);
    start.addEventListener("input", limit);
    limit();
    const apply = () => choose({ ...NO_DATES, start_date: start.value || undefined, end_date: end.value || undefined });
    const preset = (/** @type {Part} */ { name, label }) => button("", label, () => choose({ ...NO_DATES, period: name }));
    return [
      el("div", { class: "presets" }, offered(PERIODS, reading).map(preset)),
      form(apply, field(gettext("First day"), start), field(gettext("Last day"), end)),
    ];
  });
}

/**
 * @param {Query} query
 * @returns {Promise<Partial<Query> | undefined>}
 */
export function pickRank(query) {
  return pick(gettext("Ranking"), (choose) => {
    const lowest = Boolean(query.bottom) || query.sort === "ascending";
    const end = el(
      "select",
      {},
      el("option", { value: "top" }, gettext("Highest first")),
      el("option", { value: "bottom", selected: lowest }, gettext("Lowest first")),
    );
    const value = query.top ?? query.bottom ?? 10;
    const count = el("input", { type: "number", required: true, min: 1, max: MAX_RANK, value, autofocus: true });
    const apply = () => choose({ ...NO_RANK, per: query.per, [end.value]: count.valueAsNumber });
    return [
      el("p", { class: "help" }, gettext("Rows that tie with the last one may be left out.")),
      form(apply, field(gettext("Sort order"), end), field(gettext("Number of rows"), count)),
    ];
  });
}

/**
 * The values come from the source as the dialog opens, so they are those of the user's own rows.
 * @param {Query} query
 * @param {Part} dimension
 * @param {Filter} [filter] the one that is being changed
 * @returns {Promise<{dimension: string, values: string[], negated: boolean} | undefined>}
 */
export function pickValues(query, dimension, filter) {
  return pick(dimension.label, (choose) => {
    const ticked = new Map(filter?.values.map((part) => [part.name, part]));
    const list = el("div", { class: "options" }, remark(gettext("Loading…")));
    const negated = el("input", { type: "checkbox", checked: filter?.negated });
    /** @type {Part[] | undefined} */
    let all; // once they are known to fit in one answer, a search needs no query
    /** @type {number | undefined} */
    let timer;

    const option = (/** @type {Part} */ part) => {
      const onchange = () => ticked.delete(part.name) || ticked.set(part.name, part);
      const box = el("input", { type: "checkbox", checked: ticked.has(part.name), onchange });
      return el("label", {}, box, part.label || gettext("(empty)"));
    };
    const draw = (/** @type {Part[]} */ found, more = false) => {
      const shown = [...ticked.values(), ...found.filter(({ name }) => !ticked.has(name))];
      const ending = more ? gettext("There are more. Type to find them.") : gettext("Nothing matches.");
      fill(list, shown.map(option), (more || found.length === 0) && remark(ending));
    };
    const load = async () => {
      const contains = search.value;
      try {
        const body = { query, dimension: dimension.name, contains };
        const { values, more } = await send("/api/v1/metrics/values", "POST", body);
        if (!contains && !more) all = values;
        if (all) draw(matching(all, search.value));
        else if (contains === search.value) draw(values, more);
      } catch (error) {
        if (contains === search.value) fill(list, remark(/** @type {Error} */ (error).message));
      }
    };
    const search = searchBox(() => {
      clearTimeout(timer);
      if (all) draw(matching(all, search.value));
      else timer = setTimeout(load, TYPING_PAUSE);
    });
    const apply = () => choose({ dimension: dimension.name, values: [...ticked.keys()], negated: negated.checked });
    list.addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      apply();
    });
    load();
    return [search, list, form(apply, el("label", { class: "toggle" }, negated, gettext("Leave these out")))];
  });
}
