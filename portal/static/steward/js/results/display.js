// How a cell reads: its format, a period's name, and no float noise. catalog/semantic/display.py has the same rules.
import { format, gettext, language } from "../lib/i18n.js";
import { digitGroups, isMeasure, isNumeric, textOf } from "./values.js";

/**
 * @typedef {{style: string, currency?: string, decimals: number | null, unit: string, compact: boolean}} Format
 * @typedef {{name: string, type: string, period?: string, unfinished?: string | null, format?: Format}} Column
 */

const NUMBER = /^-?(\d+)(?:\.(\d+))?(e[+-]?\d+)?$/;
// Intl formats a number's text digit for digit, where a float would round it.
const numeral = (/** @type {number | string} */ text) => /** @type {`${number}`} */ (text);
/** @param {Intl.DateTimeFormatOptions} options */
const dates = (options) => new Intl.DateTimeFormat(language, { timeZone: "UTC", ...options });
const month = dates({ year: "numeric", month: "long" });
const weekday = dates({ weekday: "long" });
const monthName = dates({ month: "long" });
/**
 * @param {string} text
 * @param {Intl.NumberFormatOptions} options
 */
const plain = (text, options) =>
  new Intl.NumberFormat("en", { useGrouping: false, signDisplay: "negative", ...options }).format(numeral(text));

/**
 * The whole text of a cell, for a label.
 * @param {unknown} value
 * @param {Column} column
 */
export function cellText(value, column) {
  if (value === null) return "NULL";
  const text = displayed(value, column) ?? tidy(value, column);
  return isMeasure(column) ? digitGroups(text).join(",") : text;
}

/**
 * Return a period's name or a formatted figure, or undefined if the column has neither.
 * @param {unknown} value
 * @param {Column} column
 */
export function displayed(value, column) {
  const text = textOf(value);
  if (column.period) {
    const period = periodText(text, column.period) ?? text;
    return text === column.unfinished ? format(gettext("%(period)s (so far)"), { period }) : period;
  }
  if (hasFormat(column.format) && NUMBER.test(text)) return figureText(text, tidy(value, column), column.format);
}

/**
 * @param {Format | undefined} format
 * @returns {format is Format}
 */
function hasFormat(format) {
  return Boolean(format && (format.style !== "number" || format.decimals !== null || format.unit || format.compact));
}

/**
 * Shorten a number whose tail is a float's noise or an endless quotient. Any other keeps every digit.
 * @param {unknown} value
 * @param {Column} column
 * @returns {string}
 */
export function tidy(value, column) {
  const text = textOf(value);
  const [, whole, fraction = "", exponent] = (isNumeric(column) && text.match(NUMBER)) || [];
  const significant = (/** @type {string} */ digits) => digits.replace(/^[-0.]+|\./g, "").length;
  if (!whole || significant(whole + fraction) < 15 || exponent?.includes("+")) return text;
  if (fraction.length <= (typeof value === "string" ? 6 : 2)) return text;
  /** @type {Intl.NumberFormatOptions} */
  const certain = { maximumSignificantDigits: 13, maximumFractionDigits: 2, roundingPriority: "morePrecision" };
  const clean = plain(text, certain);
  if (significant(clean) <= 10) return clean;
  return plain(text, Math.abs(Number(text)) >= 1 ? { maximumFractionDigits: 2 } : { maximumSignificantDigits: 4 });
}

/**
 * @param {number | string} exact
 * @param {string} tidied
 * @param {Format} format
 */
function figureText(exact, tidied, { style, currency, decimals, unit, compact }) {
  const korean = language.startsWith("ko");
  const money = style === "currency" && currency;
  const won = korean && money === "KRW";
  /** @type {Intl.NumberFormatOptions} */
  const options = { useGrouping: "always", signDisplay: "negative" };
  if (style === "percent") options.style = style;
  else if (money && !won) Object.assign(options, { style, currency });
  const places = decimals ?? (style === "percent" ? 1 : won ? 0 : null);
  const scaled = compact && Math.abs(Number(exact)) >= (korean ? 10_000 : 1000);
  const short = { notation: "compact", minimumFractionDigits: 0, maximumFractionDigits: decimals ?? 2 };
  if (scaled) Object.assign(options, short);
  else if (places !== null) Object.assign(options, { minimumFractionDigits: places, maximumFractionDigits: places });
  else if (!money) options.minimumFractionDigits = Math.min(20, tidied.split(".")[1]?.length ?? 0);
  const number = scaled || places !== null || money ? exact : tidied;
  const text = new Intl.NumberFormat(language, options).format(numeral(number)).replace("US$", "$");
  // A Korean counter and a percent sign stand directly after the number.
  return text + (won ? "원" : "") + (/^[a-z]/i.test(unit) ? ` ${unit}` : unit);
}

/**
 * @param {string} text
 * @param {string} period
 */
export function periodText(text, period) {
  // 2024 began on a Monday.
  if (period === "weekday") return weekday.format(Date.UTC(2024, 0, Number(text)));
  if (period === "month_of_year") return monthName.format(Date.UTC(2024, Number(text) - 1));
  const first = new Date(text);
  if (Number.isNaN(first.getTime())) return;
  const year = String(first.getUTCFullYear());
  if (period === "year") return year;
  if (period === "month") return month.format(first);
  if (period === "quarter") {
    return format(gettext("Q%(quarter)s %(year)s"), { quarter: Math.floor(first.getUTCMonth() / 3) + 1, year });
  }
  if (!period.startsWith("fiscal")) return;
  const last = new Date(first).setUTCMonth(first.getUTCMonth() + (period === "fiscal_year" ? 11 : 2));
  return `${month.format(first)} – ${month.format(last)}`;
}
