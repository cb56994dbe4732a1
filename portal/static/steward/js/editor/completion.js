import { syntaxTree } from "../../vendor/codemirror.js";
import { columnsOf, tablesOf } from "./catalog.js";

// \x60 is MySQL's backtick.
const NAME = String.raw`(?:"[^"\n]+"|\x60[^\x60\n]+\x60|[\p{L}_][\p{L}\p{N}_$]*)`;
const PATH = String.raw`${NAME}(?:\.${NAME})*`;
// The alias is only looked at, as it may be the JOIN that starts the next match.
const MENTION = new RegExp(String.raw`(?:\bfrom|\bjoin|,)\s*(${PATH})(?=(?:\s+(?:as\s+)?(${NAME}))?)`, "giu");
const TYPING = new RegExp(String.raw`(?:(${PATH})\.)?(["\x60]?[\p{L}\p{N}_$]*)$`, "u");
const WORD = /^[\p{L}\p{N}_$]*$/u;
const TABLES_READ = 20; // whose columns are offered at once

const indexes = new WeakMap();

function bare(name) {
  return name.replaceAll(/["`]/g, "").toLowerCase();
}

function indexOf(tables) {
  if (!indexes.has(tables)) {
    const named = new Map(
      tables.flatMap((table) => [
        [bare(`${table.schema}.${table.name}`), table],
        [bare(table.name), table],
      ]),
    );
    indexes.set(tables, { named, options: tables.map((table) => option(table, { type: "class" })) });
  }
  return indexes.get(tables);
}

function option({ name, sql }, more) {
  const apply = (view, _, from, to) => {
    // An opening quote that was typed, and the closing one that came with it, are part of what is replaced.
    const before = view.state.sliceDoc(from - 1, from);
    const quoted = before === '"' || before === "`";
    const end = quoted && view.state.sliceDoc(to, to + 1) === before ? to + 1 : to;
    const start = quoted ? from - 1 : from;
    const changes = { from: start, to: end, insert: sql };
    view.dispatch({ changes, selection: { anchor: start + sql.length }, userEvent: "input.complete" });
  };
  return { label: name, apply, ...more };
}

/** The tables that the statement around `position` reads, each with the names that it goes by there. */
function mentioned(text, position, named) {
  const end = text.indexOf(";", position);
  const statement = text.slice(text.lastIndexOf(";", position - 1) + 1, end < 0 ? undefined : end);
  return [...statement.matchAll(MENTION)]
    .map(([, path, alias = ""]) => ({
      table: named.get(bare(path)),
      names: [path, path.split(".").at(-1), alias].map(bare),
    }))
    .filter(({ table }) => table);
}

async function columnOptions(source, tables) {
  const distinct = [...new Set(tables)].slice(0, TABLES_READ);
  const columns = (await Promise.all(distinct.map((table) => columnsOf(source, table)))).flat();
  const byName = new Map(columns.map((column) => [column.name, column]));
  return [...byName.values()].map((column) => option(column, { type: "property", detail: column.type, boost: 2 }));
}

/** Completes tables, and the columns of those that the statement reads, from the user's own catalog. */
export function catalogCompletion(source) {
  async function complete({ state, pos, explicit }) {
    if (/String|Comment|Number/.test(syntaxTree(state).resolveInner(pos, -1).name)) return null;
    const [, qualifier, typed] = state.sliceDoc(Math.max(pos - 200, 0), pos).match(TYPING);
    const word = typed.replace(/^["`]/, "");
    if (!qualifier && !word && !explicit) return null;
    const tables = await tablesOf(source);
    const { named, options } = indexOf(tables);
    const read = mentioned(state.doc.toString(), pos, named);
    const answer = (found) => ({ from: pos - word.length, options: found, validFor: WORD });

    if (qualifier) {
      const key = bare(qualifier);
      const table = read.findLast(({ names }) => names.includes(key))?.table ?? named.get(key);
      if (table) return answer(await columnOptions(source, [table]));
      const own = ({ name, sql }) => ({
        name: name.replace(/^.*\./, ""),
        sql: sql.replace(new RegExp(`^${NAME}\\.`, "u"), ""),
      });
      return answer(
        tables.filter(({ schema }) => bare(schema) === key).map((each) => option(own(each), { type: "class" })),
      );
    }
    if (/\b(from|join)\s+$/i.test(state.sliceDoc(Math.max(pos - 200, 0), pos - typed.length))) return answer(options);
    return answer([
      ...(await columnOptions(
        source,
        read.map(({ table }) => table),
      )),
      ...options,
    ]);
  }
  // The table list tells of a catalog that cannot be read. Keywords can be completed without it.
  return (context) => complete(context).catch(() => null);
}
