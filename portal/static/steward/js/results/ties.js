import { textOf } from "./values.js";

/**
 * The rows of a ranking whose figure equals another's, in the same group if it ranks within groups.
 * @param {{columns: {role?: string}[], rows: unknown[][], query?: import("../builder/query.js").Query}} result
 * @returns {Set<unknown[]>}
 */
export function tiedRows({ columns, rows, query }) {
  const figure = columns.findIndex(({ role }) => role === "metric");
  if (!query || figure < 1 || !(query.top || query.bottom || query.sort)) return new Set();
  const groups = [...(query.grain ? [query.grain] : []), ...(query.group_by ?? [])];
  const places = [...(query.per ?? []).map((name) => groups.indexOf(name)), figure];
  const key = (/** @type {unknown[]} */ row) => JSON.stringify(places.map((place) => textOf(row[place])));
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const row of rows) counts.set(key(row), (counts.get(key(row)) ?? 0) + 1);
  return new Set(rows.filter((row) => row[figure] !== null && counts.get(key(row)) !== 1));
}
