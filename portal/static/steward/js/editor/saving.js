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

  async save(tab) {
    if (!tab.saved) return this.saveAs(tab);
    try {
      this.#saved(tab, await send(`${SAVED}/${tab.saved.id}`, "PATCH", { source: tab.source, sql: tab.code.text }));
    } catch (error) {
      if (error.code !== "not_found") throw error;
      this.saveAs(tab); // it was deleted elsewhere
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
      this.#relink(query, renamed);
    });
  }

  async delete(query) {
    const question = format(gettext("Delete “%(name)s”?"), query);
    if (!(await confirmDanger(question, gettext("This cannot be undone."), gettext("Delete")))) return;
    await request(`${SAVED}/${query.id}`, "DELETE");
    this.#relink(query, null);
  }

  #saved(tab, saved) {
    this.tabs.update(tab, { saved });
    toast(gettext("Saved."));
    this.onChange();
  }

  #relink({ id }, saved) {
    for (const tab of this.tabs.all) if (tab.saved?.id === id) this.tabs.update(tab, { saved });
    this.onChange();
  }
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
