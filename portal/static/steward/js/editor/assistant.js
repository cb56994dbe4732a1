import { AGENT, get, request, send } from "../lib/api.js";
import { button, notice } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { shown } from "./running.js";

const PAUSE = 400;

/** Has the model write SQL into a tab. Each request is a turn that runs `fewshot_nl2sql`, in one thread for each window. */
export class Assistant {
  constructor(runner, user) {
    this.runner = runner;
    this.threadKey = `steward.${user}.sql-thread`;
  }

  write(tab, question) {
    return this.#ask(tab, { source: tab.source, question });
  }

  change(tab, question) {
    return this.#ask(tab, { source: tab.source, question, sql: tab.code.query });
  }

  /** The error is not sent. The server runs the query again, and tells the model as much of it as a model may know. */
  fix(tab, { source, sql }) {
    return this.#ask(tab, { source, sql, question: gettext("Fix this query."), failed: true });
  }

  #ask(tab, body) {
    return this.runner.occupy(tab, gettext("The model is writing SQL…"), async () => {
      const turn = await send("/api/v1/editor/assist", "POST", {
        ...body,
        thread_id: sessionStorage.getItem(this.threadKey),
      });
      sessionStorage.setItem(this.threadKey, turn.thread_id);
      const url = `${AGENT}/turns/${turn.turn_id}`;
      return {
        stop: () => request(`${url}/cancel`, "POST"),
        finish: async () => apply(tab, body.sql, await settled(url)),
      };
    });
  }
}

async function settled(url) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE));
    const turn = await get(url);
    if (turn.status !== "running") return turn;
  }
}

function apply(tab, old, turn) {
  const { code } = tab;
  if (turn.status === "cancelled") return notice("", "block", gettext("Cancelled."));
  const results = turn.results.filter(({ sql }) => sql);
  if (!results.length)
    throw new Error(
      turn.error?.message ?? [gettext("The model wrote no query that runs."), ...turn.caveats].join("\n"),
    );
  // A question about several entities gives a query for each.
  const before = code.text;
  code.replace(old, results.map(({ sql }) => sql.trim().replace(/;$/, "")).join(";\n\n"));
  code.view.focus();
  const undo = button("undo", gettext("Undo"), () => (code.restore(before), said.remove()), "quiet");
  tab.written = { text: code.text, undo };
  const said = notice(
    "success written",
    "auto_awesome",
    gettext("The model wrote this SQL. Check it before you rely on it."),
    undo,
  );
  return [said, ...shown(results, turn.caveats)];
}
