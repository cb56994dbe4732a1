// What a cell says and how cells compare. A value is read from the text that the server sent, never through a float.
import { language } from "../lib/i18n.js";

const NUMERIC = new Set(["integer", "decimal", "float"]);
const PLAIN_NUMBER = /^(-?\d+)(?:\.(\d+))?$/;
// Numbers that name something, rather than count or measure it. Charts have the same rule, in fields.py.
const NAMING = new RegExp(
  [
    /(^| )(id|uid|no|nbr|number|code|cd|seq|sku|isbn|zip|zipcode|postcode|phone|tel|rank)$|key$|^(emp|dept)no$/,
    /(^| )(year|yr|fy|quarter|qtr|month|week|day|hour|date|dt|period|ym|yq|ymd|yymm(dd)?|yyyy\w*|yearmonth)$/,
    /(번호|코드|순위|아이디|식별자|[사학군순품지]번|[연년]도|[연년]월일?|일자|날짜|회차|주차)$/,
    /(^| |기준|입사|가입|주문|등록|정산|마감)(년|월|일|주|분기)$/,
  ]
    .map(({ source }) => source)
    .join("|"),
);
const RATE = /(^| )(per|this|last) /;
const collator = new Intl.Collator(language, { numeric: true });

export function textOf(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function isNumeric(column) {
  return NUMERIC.has(column.type) && !column.period;
}

/** Whether a column holds amounts. Ids and years are numbers too, but get no thousands separators and no bars. */
export function isMeasure(column) {
  if (column.role) return isNumeric(column) && !["time", "dimension"].includes(column.role);
  const words = column.name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replaceAll("_", " ")
    .toLowerCase();
  return isNumeric(column) && (!NAMING.test(words) || RATE.test(words));
}

/** Cut a number's text where thousands separators belong. The pieces join up to the same text. */
export function digitGroups(text) {
  if (!PLAIN_NUMBER.test(text)) return [text];
  const [whole, fraction] = text.split(/(?=\.)/);
  const groups = whole.split(/(?<=\d)(?=(?:\d{3})+$)/);
  groups.push(groups.pop() + (fraction ?? ""));
  return groups;
}

/** Return the rows in a column's order; `direction` is 1 or -1. NaN and then NULL come last either way. */
export function sortRows(rows, index, column, direction) {
  const keyed = rows.map((row) => ({ row, ...sortKey(row[index], column) }));
  keyed.sort((a, b) => a.rank - b.rank || direction * compare(a, b));
  return keyed.map(({ row }) => row);
}

function sortKey(value, column) {
  if (value === null) return { rank: 2, text: "" };
  const text = textOf(value);
  let number = NaN;
  if (column.type === "timestamptz") number = Date.parse(text);
  else if (NUMERIC.has(column.type) || typeof value !== "string") number = Number(text);
  return Number.isNaN(number) ? { rank: 1, text } : { rank: 0, text, number };
}

function compare(a, b) {
  if (a.rank > 0) return collator.compare(a.text, b.text);
  return a.number - b.number || compareDigits(a.text, b.text);
}

// For values that differ by less than a float can tell.
function compareDigits(...texts) {
  const parts = texts.map((text) => text.match(PLAIN_NUMBER));
  if (parts.includes(null)) return texts[0].localeCompare(texts[1]);
  const scale = Math.max(...texts.map((text) => text.length));
  const [a, b] = parts.map(([, whole, fraction = ""]) => BigInt(whole + fraction.padEnd(scale, "0")));
  return Number(a - b);
}
