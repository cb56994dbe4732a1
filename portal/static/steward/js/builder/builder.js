// A query as a row of chips. A change is not made in place: it is run, and its answer has chips of its own.
import { send } from "../lib/api.js";
import { button, el, fill, icon, iconButton, notice } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";
import { toastError } from "../lib/toast.js";
import { textOf } from "../results/values.js";
import { pickOne, pickPeriod, pickRank, pickValues } from "./pickers.js";
import * as queries from "./query.js";

/** @import { Filter, Part, Query, Reading } from "./query.js" */
/** @typedef {Partial<Query> | undefined} Change */

export class Builder {
  element = el("div", { class: "builder", role: "group", "aria-label": gettext("Query builder") });
  #busy = false;
  #query;
  #run;

  /**
   * @param {Query | undefined} query without one, it offers the metrics to start from
   * @param {(query: Query, caption: string) => void} run
   */
  constructor(query, run) {
    this.#query = query;
    this.#run = run;
    // A long thread has many builders, and most are never scrolled to.
    const watcher = new IntersectionObserver((entries) => {
      if (!entries.at(-1)?.isIntersecting) return;
      watcher.disconnect();
      this.#load();
    });
    watcher.observe(this.element);
  }

  /**
   * Narrow the query to one row of its result, and ask what to break that down by.
   * @param {unknown[]} row
   */
  drill(row) {
    const { group_by: groups = [], grain } = this.#query ?? {};
    const cells = row.slice(0, groups.length + (grain ? 1 : 0)).map((cell) => (cell === null ? null : textOf(cell)));
    return this.#change(async () => {
      /** @type {Reading} */
      const reading = await send("/api/v1/metrics/drill", "POST", { query: this.#query, cells });
      const units = ["day", "week", "month", "quarter", "year"];
      const finer = grain ? units.slice(0, units.indexOf(grain.replace("fiscal_", ""))) : units;
      const useful = groupings(reading).filter(({ name, isGrain }) => (isGrain ? finer.includes(name) : !groups.includes(name)));
      const alone = { name: "", label: gettext("Only this, with no breakdown"), isGrain: false };
      const title = format(gettext("Break down: %(row)s"), { row: queries.caption(reading) });
      const chosen = await pickOne(title, [...useful, alone]);
      return chosen && queries.changed(reading.query, chosen === alone ? {} : regrouped(reading.query, chosen));
    });
  }

  async #load() {
    try {
      const reading = await queries.read(this.#query);
      fill(this.element, this.#query ? this.#chips(reading) : this.#start(reading.metric_choices));
    } catch (error) {
      const retry = button("refresh", gettext("Try again"), () => this.#load(), "quiet");
      fill(this.element, el("span", { class: "muted" }, /** @type {Error} */ (error).message), retry);
    }
  }

  /**
   * One at a time, so that a double click asks once.
   * @param {() => Promise<Query | undefined>} decide
   */
  async #change(decide) {
    if (this.#busy) return;
    this.#busy = true;
    try {
      const query = await decide();
      const reading = query && (await queries.read(query));
      if (reading) this.#run(reading.query, queries.caption(reading));
    } catch (error) {
      toastError(error);
    } finally {
      this.#busy = false;
    }
  }

  /** @param {Part[]} metrics */
  #start(metrics) {
    if (metrics.length === 0) {
      return notice("", "info", gettext("No metric is available to you yet. A steward defines metrics."));
    }
    const choose = async () => {
      const metric = await pickOne(gettext("Metric"), metrics);
      return metric && { source: metric.source, metric: [metric.name] };
    };
    return button("add", gettext("Choose a metric"), () => this.#change(choose), "primary");
  }

  /** @param {Reading} reading */
  #chips(reading) {
    const { query, metrics, groups, filters, dated } = reading;
    const act = (/** @type {() => Change | Promise<Change>} */ decide) => (/** @type {MouseEvent} */ event) => {
      if (event.detail > 1) return;
      this.#change(async () => {
        const change = await decide();
        return change && queries.changed(query, change);
      });
    };
    /**
     * @param {string} kind
     * @param {string} text
     * @param {(() => Promise<Change>) | null} edit
     * @param {Change} removal
     */
    const chip = (kind, text, edit, removal) => {
      const words = [el("small", {}, kind), " ", text];
      const remove = format(gettext("Remove %(part)s"), { part: text });
      return el(
        "span",
        { class: "chip" },
        edit ? el("button", { type: "button", "aria-haspopup": "dialog", onclick: act(edit) }, words) : el("span", {}, words),
        removal && iconButton("close", remove, act(() => removal)),
      );
    };
    const add = (/** @type {string} */ kind, /** @type {() => Promise<Change>} */ edit) => {
      const name = format(gettext("Add: %(part)s"), { part: kind });
      const attributes = { type: "button", class: "add", "aria-label": name, "aria-haspopup": "dialog" };
      return el("button", { ...attributes, onclick: act(edit) }, icon("add"), kind);
    };
    const [metric, group, filter] = [gettext("Metric"), gettext("Group by"), gettext("Filter")];
    const [period, compare, rank] = [gettext("Period"), gettext("Compare"), gettext("Ranking")];
    const [dates, ranking] = [queries.datesText(query), queries.rankText(reading)];
    const isGrouped = groups.length > 0 || Boolean(query.grain);
    const calculation = gettext("Calculation");
    const [editPeriod, editRank] = [() => pickPeriod(reading), () => pickRank(query)];
    const conditions = [
      ...filters.map((each) => {
        const dimension = reading.dimension_choices.find(({ name }) => name === each.dimension);
        const removal = { filters: query.filters?.filter((text) => !each.texts.includes(text)) };
        return chip(filter, each.label, dimension ? () => editValues(query, dimension, each) : null, removal);
      }),
      dates ? chip(period, dates, editPeriod, queries.NO_DATES) : null,
    ];
    const additions = [
      reading.dimension_choices.length > 0 && add(filter, () => addFilter(reading)),
      dated && !dates && add(period, editPeriod),
    ];
    if (query.list) {
      return [
        ...groups.map(({ label }) => chip(gettext("List"), label, null, undefined)),
        ...metrics.map((each) => chip(filter, queries.activityText(each, !query.having), () => editActivity(each), undefined)),
        ...conditions,
        ...additions,
      ];
    }
    return [
      ...metrics.map(({ name, label }) => {
        const removal = metrics.length > 1 ? { metric: replaced(query.metric, name) } : undefined;
        return chip(metric, label, () => editMetric(reading, name), removal);
      }),
      query.grain &&
        chip(group, queries.GRAINS[query.grain], () => editGroup(reading, { grain: undefined }), { grain: undefined }),
      ...groups.map(({ name, label }) => {
        const removal = { group_by: replaced(query.group_by, name) };
        return chip(group, label, () => editGroup(reading, removal), removal);
      }),
      ...conditions,
      query.compare && chip(compare, queries.compareText(query), editCompare, { compare: undefined }),
      ...(query.calculate ?? []).map((name) =>
        chip(calculation, queries.CALCULATIONS[name], null, { calculate: replaced(query.calculate, name) }),
      ),
      ranking ? chip(rank, ranking, editRank, queries.NO_RANK) : null,
      reading.metric_choices.length > metrics.length && add(metric, () => editMetric(reading)),
      groupings(reading).length > 0 && add(group, () => editGroup(reading, {})),
      ...additions,
      Boolean(dates || query.grain) && !query.compare && add(compare, editCompare),
      isGrouped && !ranking && add(rank, editRank),
    ];
  }
}

/**
 * The list with one name replaced or removed. With no name to replace, the new one is added.
 * @param {string[] | undefined} names
 * @param {string | undefined} old
 * @param {string[]} others
 */
function replaced(names = [], old, ...others) {
  return old === undefined ? [...names, ...others] : names.flatMap((name) => (name === old ? others : name));
}

/**
 * @param {Reading} reading
 * @param {string} [old]
 */
async function editMetric({ query, metric_choices: choices }, old) {
  const others = choices.filter(({ name }) => !query.metric.includes(name));
  const chosen = await pickOne(gettext("Metric"), others);
  return chosen && { metric: replaced(query.metric, old, chosen.name) };
}

/**
 * The dimensions and grains that it is not grouped by yet.
 * @param {Reading} reading
 */
function groupings(reading) {
  const { query, dated, dimension_choices: dimensions } = reading;
  const grains = dated ? queries.offered(queries.GRAINS, reading).filter(({ name }) => name !== query.grain) : [];
  return [
    ...dimensions.filter(({ name }) => !query.group_by?.includes(name)).map((part) => ({ ...part, isGrain: false })),
    ...grains.map((part) => ({ ...part, isGrain: true })),
  ];
}

/**
 * @param {Query} query
 * @param {Part & {isGrain: boolean}} chosen
 */
function regrouped(query, { name, isGrain }) {
  return isGrain ? { grain: name } : { group_by: [...(query.group_by ?? []), name] };
}

/**
 * @param {Reading} reading
 * @param {Partial<Query>} removal takes away the group that the new one replaces
 */
async function editGroup(reading, removal) {
  const chosen = await pickOne(gettext("Group by"), groupings(reading));
  return chosen && { ...removal, ...regrouped({ ...reading.query, ...removal }, chosen) };
}

/** @param {Reading} reading */
async function addFilter({ query, filters, dimension_choices: choices }) {
  const dimension = await pickOne(gettext("Filter"), choices);
  const existing = filters.find((each) => each.dimension === dimension?.name);
  return dimension && editValues(query, dimension, existing);
}

/**
 * @param {Query} query
 * @param {Part} dimension
 * @param {Filter} [filter]
 */
async function editValues(query, dimension, filter) {
  const chosen = await pickValues(query, dimension, filter);
  if (!chosen || (chosen.values.length === 0 && !filter)) return;
  return { filters: queries.filtersWith(query, chosen, filter) };
}

/** @param {Part} metric */
async function editActivity(metric) {
  const choices = ["having", "without"].map((name) => ({ name, label: queries.activityText(metric, name === "without") }));
  const chosen = await pickOne(gettext("Filter"), choices);
  return chosen && { having: undefined, without: undefined, [chosen.name]: metric.name };
}

async function editCompare() {
  const choices = Object.entries(queries.COMPARISONS).map(([name, label]) => ({ name, label }));
  const chosen = await pickOne(gettext("Compare"), choices);
  return chosen && { compare: chosen.name };
}
