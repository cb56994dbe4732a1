import { confirmDanger } from "../lib/dialog.js";
import { el, fill, iconButton } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { toast } from "../lib/toast.js";
import { Code } from "./code.js";

const TITLE_CHARS = 40;

/** A leading comment, or else how the SQL begins. */
function titleOf(sql) {
  const start = sql.trimStart().slice(0, 200);
  return (start.match(/^--(.+)/)?.[1] ?? start).replace(/\s+/g, " ").trim().slice(0, TITLE_CHARS);
}

/**
 * The open queries. Each is stored under a key of its own as it is typed, so that it survives a reload, and two
 * windows of the same user show the same tabs instead of overwriting each other's.
 */
export class Tabs {
  all = [];
  current;

  /** `dialects` maps each source to its dialect. `onChange` hears of any change to the current tab. */
  constructor({ user, dialects, strip, frame, keys, onChange }) {
    Object.assign(this, { dialects, strip, frame, keys, onChange, prefix: `steward.${user}.sql.` });
  }

  restore() {
    const stored = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
    for (const key of stored.sort()) this.#add(key, JSON.parse(localStorage.getItem(key)));
    const last = sessionStorage.getItem(this.prefix);
    this.select(this.all.find(({ key }) => key === last) ?? this.all.at(-1) ?? this.#blank());
    addEventListener("storage", (event) => event.key?.startsWith(this.prefix) && this.#mirror(event));
  }

  /** Show this SQL. It never takes the place of a text that is there. */
  open({ source = this.current.source, sql = "", saved = null }) {
    const same = (tab) => (saved ? tab.saved?.id === saved.id : tab.source === source && tab.code.holds(sql));
    let tab = this.all.find(same);
    if (!tab) {
      const vacant = !this.current.code.text && !this.current.saved && !this.current.stop && this.current;
      tab = this.#add(this.#newKey(), { source, sql, saved });
      if (vacant) this.#remove(vacant);
      this.#store(tab);
    } else if (saved && this.unsaved(tab)) {
      // It keeps the version that its edits began from, so that saving them notices a newer one.
      this.update(tab, { saved: { ...tab.saved, name: saved.name } });
    } else if (saved) {
      tab.code.restore(sql);
      this.update(tab, { source, saved });
    }
    this.select(tab);
    tab.code.view.focus();
  }

  update(tab, changes) {
    Object.assign(tab, changes);
    if (changes.source) tab.code.setSource(tab.source, this.dialects.get(tab.source));
    this.#store(tab);
    this.#draw();
  }

  select(tab) {
    this.current = tab;
    sessionStorage.setItem(this.prefix, tab.key);
    for (const each of this.all) each.code.view.dom.parentElement.hidden = each !== tab;
    this.#draw();
  }

  unsaved({ saved, code, source }) {
    return saved ? !code.holds(saved.sql) || saved.source !== source : code.text.trim() !== "";
  }

  #newKey() {
    return `${this.prefix}${Date.now()}${Math.random()}`;
  }

  #blank() {
    return this.#add(this.#newKey(), {
      source: this.current?.source ?? [...this.dialects.keys()][0],
      sql: "",
      saved: null,
    });
  }

  #add(key, { source, sql, saved }) {
    const tab = { key, source, saved, outcome: el("div", { class: "stack" }) };
    tab.code = new Code(sql, { keys: this.keys, onChange: () => this.update(tab, {}), onSelect: this.onChange });
    tab.code.setSource(source, this.dialects.get(source));
    this.frame.append(el("div", { hidden: true }, tab.code.view.dom));
    this.all.push(tab);
    return tab;
  }

  #store({ key, source, saved, code }) {
    if (this.mirroring) return;
    try {
      localStorage.setItem(key, JSON.stringify({ source, sql: code.text, saved }));
    } catch {
      toast(gettext("This browser cannot keep your draft. Save the query, or close some tabs."), 7000);
    }
  }

  #mirror({ key, newValue }) {
    const [tab, draft] = [this.all.find((each) => each.key === key), JSON.parse(newValue)];
    this.mirroring = true;
    if (tab && draft) {
      tab.code.restore(draft.sql);
      this.update(tab, { source: draft.source, saved: draft.saved });
    } else if (draft) this.#add(key, draft);
    else if (tab) this.#remove(tab);
    this.mirroring = false;
    this.#draw();
  }

  #remove(tab) {
    const place = this.all.indexOf(tab);
    this.all.splice(place, 1);
    localStorage.removeItem(tab.key);
    tab.stop?.();
    tab.code.view.dom.parentElement.remove();
    tab.code.view.destroy();
    this.select(tab === this.current ? (this.all[place] ?? this.all.at(-1) ?? this.#blank()) : this.current);
  }

  async #close(tab) {
    const consequence = gettext("Its SQL has changes that are not saved.");
    if (this.unsaved(tab) && !(await confirmDanger(gettext("Close this tab?"), consequence, gettext("Close")))) return;
    if (this.all.includes(tab)) this.#remove(tab);
  }

  #draw() {
    const show = (tab) => {
      this.select(tab);
      tab.code.view.focus();
    };
    const label = (tab) => {
      const title = tab.saved?.name ?? titleOf(tab.code.text);
      return el(
        "div",
        { class: "tab", "aria-current": tab === this.current && "true" },
        el("button", { type: "button", onclick: () => show(tab) }, title || gettext("New query")),
        tab.saved && this.unsaved(tab) && el("span", { title: gettext("Not saved") }, "●"),
        iconButton("close", gettext("Close the tab"), () => this.#close(tab)),
      );
    };
    fill(
      this.strip,
      this.all.map(label),
      iconButton("add", gettext("New tab"), () => show(this.#blank())),
    );
    this.strip.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    this.onChange();
  }
}
