import { get } from "../lib/api.js";

const asked = new Map();

/** Ask once for the life of the page, unless it fails. */
function once(kind, query) {
  const url = `/api/v1/editor/${kind}?${new URLSearchParams(query)}`;
  if (!asked.has(url)) {
    asked.set(url, get(url));
    asked.get(url).catch(() => asked.delete(url));
  }
  return asked.get(url);
}

/** The tables that this user may read, as `{name, sql}`, without their columns: there may be ten thousand. */
export async function tablesOf(source) {
  return (await once("tables", { source })).tables;
}

export async function columnsOf(source, table) {
  return (await once("columns", { source, table: table.name })).columns;
}
