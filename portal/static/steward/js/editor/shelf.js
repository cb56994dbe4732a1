import { oneAtATime } from "../boards/forms.js";
import { pinDialog, savedQueryDraft, share } from "../boards/pin.js";
import { list, request } from "../lib/api.js";
import { confirmDanger } from "../lib/dialog.js";
import { button, el, fill, iconButton } from "../lib/dom.js";
import { format, gettext, language } from "../lib/i18n.js";
import { cancel, unfinished } from "../lib/jobs.js";
import { toastError } from "../lib/toast.js";
import { EXPORTS, exportStatus } from "../results/export.js";
import { columnsOf, tablesOf } from "./catalog.js";
import { RUNS } from "./running.js";
import { SAVED } from "./saving.js";

const DRAWN = 200;
const moment = new Intl.DateTimeFormat(language, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});
const OUTCOMES = {
  queued: gettext("Queued"),
  running: gettext("Running"),
  failed: gettext("Failed"),
  cancelled: gettext("Cancelled"),
};

/** The lists beside the editor: tables, saved queries, history and exports. */
export class Shelf {
  #shown = "tables";
  #items = [];
  #loads = 0;
  #rows = new Map(); // drawn once for each item, as a row may be open or follow a job
  #lists = {
    tables: {
      load: () => tablesOf(this.tabs.current.source),
      row: (table) => this.#table(table),
      empty: gettext("This source has no tables that you can read."),
    },
    saved: {
      load: async () => (await list(`${SAVED}?page_size=500`)).items,
      row: (query) => this.#saved(query),
      empty: gettext("Queries that you save are listed here. Only you can see them."),
    },
    history: {
      load: async () => (await list(`${RUNS}?page_size=500`)).items,
      row: (run) => this.#run(run),
      empty: gettext("Queries that you run here are listed, without their rows."),
    },
    exports: {
      load: async () => (await list(EXPORTS, 1)).items,
      row: (each) => this.#export(each),
      empty: gettext("Export a query to get all of its rows as a file."),
    },
  };

  constructor(element, tabs, saving) {
    Object.assign(this, { tabs, saving });
    this.buttons = element.querySelectorAll("[data-list]");
    this.filter = element.querySelector("input");
    this.list = element.querySelector("ul");
    for (const each of this.buttons) each.addEventListener("click", () => this.show(each.dataset.list));
    this.filter.addEventListener("input", () => this.#draw());
  }

  show(name) {
    this.#shown = name;
    this.#items = [];
    this.filter.value = "";
    fill(this.list);
    for (const each of this.buttons) each.ariaPressed = each.dataset.list === name;
    this.refresh(name);
  }

  async refresh(name) {
    if (name !== this.#shown) return;
    const load = ++this.#loads;
    const items = await this.#lists[name].load().catch((error) => error);
    if (load !== this.#loads) return;
    this.#rows.clear();
    this.#items = items instanceof Error ? [] : items;
    if (items instanceof Error) fill(this.list, remark(items.message));
    else this.#draw();
  }

  #draw() {
    const { row, empty } = this.#lists[this.#shown];
    const words = this.filter.value.toLowerCase().split(/\s+/);
    const found = this.#items.filter(({ name = "", sql }) =>
      words.every((word) => `${name} ${sql}`.toLowerCase().includes(word)),
    );
    const more = found.length - DRAWN;
    fill(
      this.list,
      found.slice(0, DRAWN).map((item) => this.#rows.get(item) ?? this.#rows.set(item, row(item)).get(item)),
      more > 0 && remark(format(gettext("%(count)s more. Type to narrow the list."), { count: more })),
      !found.length && remark(this.#items.length ? gettext("Nothing matches.") : empty),
    );
  }

  #table(table) {
    const { source } = this.tabs.current;
    const insert = ({ sql }) => this.tabs.current.code.insert(sql);
    const column = (each) =>
      el(
        "button",
        { type: "button", class: "column", title: each.description, onclick: () => insert(each) },
        el("span", {}, each.name),
        el("small", {}, each.masked ? gettext("masked") : each.type.toLowerCase()),
      );
    const columns = el("div");
    const ontoggle = () => columnsOf(source, table).then((all) => fill(columns, all.map(column)), toastError);
    return el(
      "li",
      { class: "table-row" },
      el("details", { ontoggle }, el("summary", { title: table.name }, el("span", {}, table.name)), columns),
      iconButton("input", gettext("Insert the name"), () => insert(table)),
      iconButton("table_view", gettext("Start a query"), () =>
        this.tabs.open({ source, sql: `SELECT *\nFROM ${table.sql}\n${this.tabs.dialects.get(source).firstRows}` }),
      ),
    );
  }

  #saved(query) {
    const onclick = () => this.saving.open(query.id).catch(toastError);
    return el(
      "li",
      { class: "entry-row" },
      el(
        "button",
        { type: "button", class: "opener", onclick },
        el("b", {}, query.name),
        about(query.source, query.updated_at),
      ),
      iconButton("keep", gettext("Pin to a board"), oneAtATime(() => pinDialog(savedQueryDraft(query)))),
      iconButton("share", gettext("Share"), oneAtATime(() => share(savedQueryDraft(query)))),
      iconButton("edit", gettext("Rename"), () => this.saving.rename(query)),
      iconButton("delete", gettext("Delete"), () => this.saving.delete(query).catch(toastError)),
    );
  }

  #run(run) {
    const status = run.refused ? "failed" : run.job?.status;
    const stop = () => cancel(run.job).then(() => this.refresh("history"), toastError);
    return el(
      "li",
      { class: "entry-row" },
      this.#opener(run, status in OUTCOMES && el("span", { class: `badge ${status}` }, OUTCOMES[status])),
      unfinished({ status }) && button(null, gettext("Cancel"), stop, "quiet"),
    );
  }

  #export(kept) {
    const remove = async () => {
      if (!(await confirmDanger(gettext("Delete this export?"), gettext("This cannot be undone."), gettext("Delete"))))
        return;
      await request(`${EXPORTS}/${kept.id}`, "DELETE").then(() => this.refresh("exports"), toastError);
    };
    return el(
      "li",
      { class: "entry-row" },
      this.#opener(kept),
      iconButton("delete", gettext("Delete"), remove),
      exportStatus(kept),
    );
  }

  #opener({ source, sql, created_at: at }, badge) {
    const onclick = () => this.tabs.open({ source, sql });
    return el(
      "button",
      { type: "button", class: "opener", onclick },
      el("code", {}, sql.slice(0, 300)),
      about(source, at, badge),
    );
  }
}

function about(source, at, badge) {
  return el("small", {}, `${source} · ${moment.format(new Date(at))} `, badge);
}

function remark(text) {
  return el("li", { class: "remark help" }, text);
}
