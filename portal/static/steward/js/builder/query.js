// A metric query or a list of records as the builder edits it, and the words for its parts.
import { send } from "../lib/api.js";
import { format, gettext, language } from "../lib/i18n.js";
import { periodText } from "../results/display.js";

/**
 * @typedef {{start_date?: string, end_date?: string, period?: string}} Dates
 * @typedef {Dates & {source?: string, metric: string[], group_by?: string[], grain?: string, filters?: string[],
 *   compare?: string | Dates, calculate?: string[], share_of?: string[], top?: number, bottom?: number, sort?: string,
 *   per?: string[], fill?: boolean, list?: string[], having?: string, without?: string}} Query
 *   A list of records has `list` in place of `metric`.
 * @typedef {{name: string, label: string, source?: string}} Part
 * @typedef {{label: string, texts: string[], dimension: string | null, values: Part[], negated: boolean}} Filter
 * @typedef {{query: Query, metrics: Part[], groups: Part[], filters: Filter[], dated: boolean, fiscal: boolean,
 *   metric_choices: Part[], dimension_choices: Part[]}} Reading
 */

/** @type {Record<string, string>} */
export const GRAINS = {
  day: gettext("Day"),
  week: gettext("Week"),
  month: gettext("Month"),
  quarter: gettext("Quarter"),
  year: gettext("Year"),
  fiscal_quarter: gettext("Fiscal quarter"),
  fiscal_year: gettext("Fiscal year"),
};
/** @type {Record<string, string>} */
export const PERIODS = {
  today: gettext("Today"),
  yesterday: gettext("Yesterday"),
  "last 7 days": gettext("Last 7 days"),
  "last 30 days": gettext("Last 30 days"),
  "this week": gettext("This week"),
  "last week": gettext("Last week"),
  "this month": gettext("This month"),
  "last month": gettext("Last month"),
  "this quarter": gettext("This quarter"),
  "last quarter": gettext("Last quarter"),
  "this year": gettext("This year"),
  "last year": gettext("Last year"),
  "this fiscal year": gettext("This fiscal year"),
  "last fiscal year": gettext("Last fiscal year"),
};
/** @type {Record<string, string>} */
export const COMPARISONS = {
  previous_period: gettext("The period before"),
  previous_year: gettext("A year earlier"),
};
/** @type {Record<string, string>} */
export const CALCULATIONS = {
  share: gettext("Share of total"),
  running_total: gettext("Running total"),
  total: gettext("Total"),
};
export const NO_DATES = { period: undefined, start_date: undefined, end_date: undefined };
export const NO_RANK = { top: undefined, bottom: undefined, sort: undefined, per: undefined };

/**
 * Ask the server what a query's parts are called, and what else fits it.
 * @param {Query} [query]
 * @returns {Promise<Reading>}
 */
export function read(query) {
  return send("/api/v1/metrics/choices", "POST", { query });
}

/**
 * Apply a change, and drop what depended on a part that is now gone, such as a ranking with no groups.
 * @param {Query} before
 * @param {Partial<Query>} change
 * @returns {Query}
 */
export function changed(before, change) {
  if (before.list) return { ...before, ...change };
  const query = { ...before, ...change, fill: undefined }; // the server decides anew whether empty groups count
  const groups = [...(query.group_by ?? []), ...(query.grain ? [query.grain] : [])];
  query.per = query.per?.map((name) => (name === before.grain ? (query.grain ?? name) : name));
  query.per = groups.length > 1 ? query.per?.filter((name) => groups.includes(name)) : undefined;
  if (!query.grain && !datesText(query)) query.compare = undefined;
  if (groups.length === 0) {
    const isPart = query.share_of && query.filters?.length;
    Object.assign(query, NO_RANK, { calculate: isPart ? query.calculate : undefined });
  }
  if (!query.calculate?.length) query.share_of = undefined;
  query.share_of = query.share_of?.filter((text) => query.filters?.includes(text));
  return query;
}

/**
 * The filters with one dimension's list of values replaced.
 * @param {Query} query
 * @param {{dimension: string, values: string[], negated: boolean}} chosen
 * @param {Filter} [replaced]
 */
export function filtersWith(query, { dimension, values, negated }, replaced) {
  const kept = (query.filters ?? []).filter((text) => !replaced?.texts.includes(text));
  return [...kept, ...values.map((value) => `${negated ? "not " : ""}${dimension}=${value}`)];
}

/**
 * @param {Record<string, string>} labels
 * @param {Reading} reading
 * @returns {Part[]}
 */
export function offered(labels, { fiscal }) {
  const parts = Object.entries(labels).map(([name, label]) => ({ name, label }));
  return parts.filter(({ name }) => fiscal || !name.includes("fiscal"));
}

/** @param {Dates} dates */
export function datesText({ period, start_date: start, end_date: end }) {
  if (period) return periodWords(period);
  if (start && end) return start === end ? start : (periodName(start, end) ?? `${start} – ${end}`);
  if (start) return format(gettext("From %(day)s"), { day: start });
  return end ? format(gettext("Until %(day)s"), { day: end }) : "";
}

/**
 * A relative period in the page's language. catalog/semantic/calendar.py reads the same phrases.
 * @param {string} phrase
 * @returns {string}
 */
function periodWords(phrase) {
  if (PERIODS[phrase]) return PERIODS[phrase];
  if (!language.startsWith("ko")) {
    const named = /\b(?:[qh]\d|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|^./g;
    return phrase.replace(named, (word) => word[0].toUpperCase() + word.slice(1));
  }
  /** @type {Record<string, string>} */
  const units = { day: "일", week: "주", month: "개월", quarter: "개 분기", year: "년", "fiscal quarter": "개 회계 분기", "fiscal year": "개 회계 연도" };
  /** @type {[RegExp, (...parts: string[]) => string][]} */
  const forms = [
    [/^(.+) to date$/, (unit) => `${periodWords(`this ${unit}`)} 현재까지`],
    [/^(.+) to (.+)$/, (first, last) => `${periodWords(first)} – ${periodWords(last)}`],
    [/^since (.+)$/, (first) => `${periodWords(first)}부터`],
    [/^until (.+)$/, (last) => `${periodWords(last)}까지`],
    [/^last (\d+) (full )?(.+?)s?$/, (count, full, unit) => `${full ? "지난" : "최근"} ${count}${units[unit]}`],
    [/^(\d+) (.+?)s? ago$/, (count, unit) => `${count}${units[unit]} 전`],
    [/^(this|last) fiscal quarter$/, (which) => `${which === "this" ? "이번" : "지난"} 회계 분기`],
    [/^q(\d) (.+)$/, (nth, year) => `${periodWords(year)} ${nth}분기`],
    [/^h(\d) (.+)$/, (nth, year) => `${periodWords(year)} ${nth === "1" ? "상" : "하"}반기`],
    [
      /^(\w+) (?:(\d+) )?(\w+ years?(?: ago)?)$/,
      (month, day, year) => `${periodWords(year)} ${new Date(`${month} 1, 2024`).getMonth() + 1}월${day ? ` ${day}일` : ""}`,
    ],
  ];
  for (const [form, words] of forms) {
    const found = phrase.match(form);
    if (found) return words(...found.slice(1));
  }
  return phrase;
}

/**
 * The name of the month, quarter or year that these days make up, if they do.
 * @param {string} start
 * @param {string} end
 */
function periodName(start, end) {
  const [year, month, day] = start.split("-").map(Number);
  const whole = Object.entries({ month: 1, quarter: 3, year: 12 }).find(
    ([, months]) => day === 1 && (month - 1) % months === 0 && Date.parse(end) === Date.UTC(year, month - 1 + months, 0),
  );
  return whole && periodText(start, whole[0]);
}

/**
 * What the listed records have, or lack.
 * @param {Part} metric
 * @param {boolean} lacking
 */
export function activityText({ label }, lacking) {
  return format(lacking ? gettext("With no %(metric)s") : gettext("With any %(metric)s"), { metric: label });
}

/** @param {Query} query */
export function compareText({ compare }) {
  return typeof compare === "string" ? (COMPARISONS[compare] ?? compare) : datesText(compare ?? {});
}

/** @param {Reading} reading */
export function rankText({ query: { top, bottom, sort, per = [] }, groups }) {
  let rank = sort && (sort === "ascending" ? gettext("Lowest first") : gettext("Highest first"));
  if (top) rank = format(gettext("Top %(count)s"), { count: top });
  if (bottom) rank = format(gettext("Bottom %(count)s"), { count: bottom });
  const within = per.map((name) => groups.find((group) => group.name === name)?.label ?? GRAINS[name]).join(", ");
  return rank && within ? format(gettext("%(rank)s in each %(groups)s"), { rank, groups: within }) : (rank ?? "");
}

/**
 * The query in a line, which stands in the thread where a typed question would.
 * @param {Reading} reading
 */
export function caption(reading) {
  const { query, metrics, groups, filters } = reading;
  const by = [...(query.grain ? [GRAINS[query.grain]] : []), ...groups.map(({ label }) => label)].join(", ");
  const subject = query.list
    ? [format(gettext("List: %(things)s"), { things: by }), ...metrics.map((each) => activityText(each, !query.having))]
    : [metrics.map(({ label }) => label).join(", "), by && format(gettext("by %(groups)s"), { groups: by })];
  const parts = [
    ...subject,
    ...filters.map(({ label }) => label),
    datesText(query),
    query.compare && format(gettext("Compared with: %(period)s"), { period: compareText(query) }),
    ...(query.calculate ?? []).map((name) => CALCULATIONS[name]),
    rankText(reading),
  ];
  const letters = [...parts.filter(Boolean).join(" · ")];
  return letters.slice(0, 200).join("") + (letters.length > 200 ? "…" : "");
}
