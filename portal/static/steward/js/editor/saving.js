import { get, request, send } from "../lib/api.js";
import { confirmDanger } from "../lib/dialog.js";
import { button, el, fill } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";
import { toast } from "../lib/toast.js";

export const SAVED = "/api/v1/saved-queries";

/** Saved queries, and the tabs that show them. `onChange` hears that the list has changed. */
export class Saving {
  constructor(tabs, onChange) {
    Object.assign(this, { tabs, onChange });
  }

  async open(id) {
    const saved = await get(`${SAVED}/${encodeURIComponent(id)}`);
    this.tabs.open({ source: saved.source, sql: saved.sql, saved });
  }

  /** `over` is the version that this replaces. If another has been saved since, the person chooses. */
  async save(tab, over = tab.saved) {
    if (!tab.saved) return this.saveAs(tab);
    const url = `${SAVED}/${tab.saved.id}`;
    const change = { source: tab.source, sql: tab.code.text, expected: { source: over.source, sql: over.sql } };
    try {
      this.#saved(tab, await send(url, "PATCH", change));
    } catch (error) {
      if (error.code === "not_found") return this.saveAs(tab); // it was deleted elsewhere
      if (error.code !== "edit_conflict") throw error;
      const newer = await get(url);
      const choice = await askAboutConflict(error.message, newer);
      if (choice === "replace") await this.save(tab, newer);
      else if (choice === "copy") this.saveAs(tab);
      else if (choice === "open") {
        this.tabs.update(tab, { saved: null });
        this.tabs.open({ source: newer.source, sql: newer.sql, saved: newer });
      }
    }
  }

  saveAs(tab) {
    if (!tab.code.text.trim()) return;
    askName(gettext("Save the query"), "", async (name) => {
      this.#saved(tab, await send(SAVED, "POST", { name, source: tab.source, sql: tab.code.text }));
    });
  }

  rename(query) {
    askName(gettext("Rename the query"), query.name, async (name) => {
      const renamed = await send(`${SAVED}/${query.id}`, "PATCH", { name });
      // Only the name: a tab must remember which SQL its edits began from.
      this.#relink(query, (saved) => ({ ...saved, name: renamed.name }));
    });
  }

  async delete(query) {
    const question = format(gettext("Delete “%(name)s”?"), query);
    if (!(await confirmDanger(question, gettext("This cannot be undone."), gettext("Delete")))) return;
    await request(`${SAVED}/${query.id}`, "DELETE");
    this.#relink(query, () => null);
  }

  #saved(tab, saved) {
    this.tabs.update(tab, { saved });
    toast(gettext("Saved."));
    this.onChange();
  }

  #relink({ id }, change) {
    for (const tab of this.tabs.all) if (tab.saved?.id === id) this.tabs.update(tab, { saved: change(tab.saved) });
    this.onChange();
  }
}

/** Show the newer version. Resolves to "open", "copy", "replace", or "" if the person only closes it. */
function askAboutConflict(message, { source, sql }) {
  if (document.querySelector("dialog.conflict")) return ""; // a double click
  const title = gettext("There is a newer version");
  const choice = (value, label, style = "") => el("button", { class: `button ${style}`, value }, label);
  const dialog = el(
    "dialog",
    { class: "card conflict", "aria-label": title },
    el("h2", {}, title),
    el("p", {}, message, " ", format(gettext("It now reads, on %(source)s:"), { source })),
    el("pre", {}, sql),
    el(
      "form",
      { method: "dialog" },
      choice("", gettext("Cancel")),
      choice("open", gettext("Open it beside mine")),
      choice("copy", gettext("Save mine under a new name")),
      choice("replace", gettext("Replace it with mine"), "danger"),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    });
  });
}

/** The dialog stays open, with the name as typed, until `use` succeeds. */
function askName(title, value, use) {
  const input = el("input", { id: "query-name", required: true, maxlength: 120, autocomplete: "off", value });
  const problem = el("p", { class: "errorlist", role: "alert" });
  const submit = el("button", { class: "button primary" }, gettext("Save"));
  const onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    await use(input.value).then(
      () => dialog.close(),
      (error) => fill(problem, error.message),
    );
    submit.disabled = false;
  };
  const dialog = el(
    "dialog",
    { class: "card naming", "aria-label": title, onclose: () => dialog.remove() },
    el("h2", {}, title),
    el(
      "form",
      { onsubmit },
      el("div", { class: "field" }, el("label", { for: input.id }, gettext("Name")), input, problem),
      button(null, gettext("Cancel"), () => dialog.close()),
      submit,
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  input.select();
}
