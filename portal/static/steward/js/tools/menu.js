import { el, fill } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { toastError } from "../lib/toast.js";
import { listedTools, summary, tierBadge } from "./catalog.js";
import { searchTools } from "./search.js";

/** The "/" menu. The focus stays in `input`, which passes its keys on. */
export class ToolMenu {
  #list = el("ul", { id: "tool-menu", role: "listbox", tabindex: -1, "aria-label": gettext("Tools") });
  #status = el("p", { class: "help", role: "status" });
  #typed = null; // null while closed
  #matches = null; // null until the tools have loaded
  #active = 0;

  constructor(input, onChoose) {
    Object.assign(this, { input, onChoose });
    const keepFocus = (event) => event.preventDefault();
    this.element = el("div", { class: "tool-menu", hidden: true, onmousedown: keepFocus }, this.#list, this.#status);
    input.setAttribute("aria-controls", this.#list.id);
    input.ariaHasPopup = "listbox";
    input.ariaAutoComplete = "list";
    input.addEventListener("blur", () => this.close());
  }

  get isOpen() {
    return this.#typed !== null;
  }

  async open(typed) {
    if (typed === this.#typed) return; // the end of a composition repeats the text, and must not move the choice
    this.#typed = typed;
    const tools = await listedTools().catch(toastError);
    if (typed !== this.#typed) return;
    if (!tools) return this.close();
    this.#matches = searchTools(tools, typed);
    this.element.hidden = false;
    fill(
      this.#list,
      this.#matches.map((tool) => this.#option(tool)),
    );
    fill(this.#status, this.#matches.length === 0 && gettext("No tool matches. Enter sends this as a message."));
    this.#activate(0);
  }

  close() {
    this.#typed = this.#matches = null;
    this.element.hidden = true;
    this.input.removeAttribute("aria-activedescendant");
  }

  /** Act on a key, and say whether it was the menu's. */
  takes({ key, shiftKey }) {
    if (!this.isOpen || shiftKey) return false;
    const count = this.#matches?.length;
    if (key === "Escape") this.close();
    else if (!this.#matches) return key === "Enter"; // or a tool's name would go out as a question
    else if (count === 0) return false;
    else if (key === "ArrowDown") this.#activate((this.#active + 1) % count);
    else if (key === "ArrowUp") this.#activate((this.#active + count - 1) % count);
    else if (key === "Enter") this.#choose(this.#matches[this.#active]);
    else return false;
    return true;
  }

  #option(tool) {
    return el(
      "li",
      { id: `tool-${tool.name}`, role: "option", onclick: () => this.#choose(tool) },
      el("div", {}, el("b", {}, tool.title), " ", el("code", {}, `/${tool.name}`)),
      tierBadge(tool),
      el("small", { lang: "en" }, summary(tool)),
    );
  }

  #activate(index) {
    this.#active = index;
    const chosen = this.#list.children[index];
    for (const option of this.#list.children) option.ariaSelected = option === chosen;
    this.input.setAttribute("aria-activedescendant", chosen?.id ?? "");
    chosen?.scrollIntoView({ block: "nearest" });
  }

  #choose(tool) {
    this.close();
    this.onChoose(tool);
  }
}
