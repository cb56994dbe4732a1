import { get, send } from "../lib/api.js";
import { button, el, fill, notice } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";
import { cancel, follow } from "../lib/jobs.js";
import { toastError } from "../lib/toast.js";
import { resultCard } from "../results/result.js";

export const RUNS = "/api/v1/editor/runs";
// Other SQL would fare no better.
const NOT_THE_SQL = [
  undefined,
  "rate_limited",
  "too_many_jobs",
  "source_unavailable",
  "source_busy",
  "access_changed",
  "unknown_source",
  "internal_error",
];

/** Runs a tab's query as a job, and shows how it goes. A tab does one thing at a time, and has `stop` meanwhile. */
export class Runner {
  /** `onFix(tab, failure)` is absent where there is no model. */
  constructor({ onChange, onEnd, onFix }) {
    Object.assign(this, { onChange, onEnd, onFix });
  }

  /** `start` resolves to `{stop, finish}`, and `finish` to what to show. */
  async occupy(tab, label, start) {
    if (tab.stop) return;
    const status = el("span", {}, label);
    const clock = el("span", { class: "muted" });
    const since = Date.now();
    const timer = setInterval(() => fill(clock, seconds(Math.round((Date.now() - since) / 1000))), 1000);
    const starting = start(status);
    tab.failure = null;
    tab.stop = () =>
      starting.then(
        ({ stop }) => stop().catch(toastError),
        () => {},
      );
    fill(
      tab.outcome,
      el(
        "div",
        { class: "notice working", role: "status" },
        status,
        clock,
        button("stop", gettext("Cancel"), tab.stop),
      ),
    );
    this.onChange();
    try {
      fill(tab.outcome, await (await starting).finish());
    } catch (error) {
      this.#fail(tab, error);
    }
    clearInterval(timer);
    tab.stop = null;
    this.onChange();
    this.onEnd();
  }

  run(tab) {
    const query = { source: tab.source, sql: tab.code.query };
    if (!query.sql) return;
    this.occupy(tab, gettext("Running…"), async (status) => {
      const run = await send(RUNS, "POST", query).catch((error) => Promise.reject(Object.assign(error, { query })));
      return { stop: () => cancel(run.job), finish: () => finish(run, query, status) };
    });
  }

  #fail(tab, { message, code, query, quotesData }) {
    const inSql = query && !NOT_THE_SQL.includes(code);
    // `told` goes to a model by way of Ask AI, where nothing could tell any more that it quotes data.
    if (inSql) tab.failure = { ...query, told: quotesData ? gettext("The query failed on a stored value.") : message };
    const fix = inSql && this.onFix && button("auto_fix_high", gettext("Fix it"), () => this.onFix(tab, query));
    fill(tab.outcome, el("div", { role: "alert" }, notice("danger failure", "error", el("pre", {}, message), fix)));
  }
}

async function finish(run, query, status) {
  const job = await follow(run.job, (now) => {
    const text = now.status === "queued" ? gettext("Waiting to start…") : gettext("Running…");
    if (status.textContent !== text) fill(status, text);
  });
  if (job.status === "cancelled") return notice("", "block", gettext("Cancelled."));
  if (job.status === "failed") {
    const quotesData = (await get(`${RUNS}/${run.id}`)).error_quotes_data;
    throw Object.assign(new Error(job.error), { code: job.error_code, query, quotesData });
  }
  const { result } = await get(`/api/v1/long-queries/${run.long_query}`);
  if (!result) throw new Error(gettext("Your access has changed since this query ran. Run it again."));
  const took = seconds(Math.round((new Date(job.finished_at) - new Date(job.started_at)) / 10) / 100);
  return [
    ...shown([{ ...result, ...query }], result.caveats),
    el("p", { class: "help" }, format(gettext("Ran in %(time)s."), { time: took })),
  ];
}

export function shown(results, caveats) {
  return [
    ...caveats.map((caveat) => notice("warning", "warning", caveat)),
    ...results.map((result) => resultCard(result, { inEditor: true })),
  ];
}

function seconds(count) {
  return format(gettext("%(count)s s"), { count });
}
