import { composing, el, fill, icon, iconButton, notice } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";
import { ToolMenu } from "../tools/menu.js";

/** The box that a question is typed in, with the "/" menu, the source picker and the send or stop button. */
export class Composer {
  #problem = el("div", { role: "alert" });
  #context = el("div");
  #count = el("span", { class: "count" });
  #sources = el("select", { "aria-label": gettext("Source") });
  #picker = el("label", { class: "picker", hidden: true }, icon("database"), this.#sources);
  #input = el("textarea", {
    rows: 1,
    "aria-label": gettext("Your question"),
    placeholder: gettext("Ask about your data, or type / for tools"),
  });
  #menu = new ToolMenu(this.#input, (tool) => this.#choose(tool));
  #slash = el(
    "button",
    {
      type: "button",
      class: "button square quiet slash",
      title: gettext("Tools"),
      "aria-label": gettext("Tools"),
      "aria-haspopup": "listbox",
      onmousedown: (event) => event.preventDefault(), // the box would lose the focus, and close the menu first
      onclick: () => this.#toggleMenu(),
    },
    "/",
  );
  #send = iconButton("arrow_upward", gettext("Send"), () => this.#submit(), "primary");
  #stop = iconButton("stop", gettext("Stop"), () => this.handlers.onStop(), "primary");

  /** `handlers` are onSend(text), onTool(tool), onStop(), onEdit(text) and onSource(). */
  constructor(maxChars, handlers) {
    Object.assign(this, { maxChars, handlers });
    const tools = el("div", { class: "tools" }, this.#picker, this.#count, this.#slash, this.#send, this.#stop);
    const box = el("div", { class: "box" }, this.#input, tools);
    this.element = el("div", { class: "composer" }, this.#menu.element, this.#problem, this.#context, box);
    this.#sources.addEventListener("change", handlers.onSource);
    this.#input.addEventListener("input", () => {
      this.#edited();
      if (this.#namesTool) this.#menu.open(this.text.slice(1));
      else this.#menu.close();
    });
    this.#input.addEventListener("keydown", (event) => {
      if (composing(event)) return;
      if (this.#menu.takes(event)) return event.preventDefault();
      if (event.key !== "Enter" || event.shiftKey) return;
      event.preventDefault();
      this.#submit();
    });
    this.busy = false;
  }

  get text() {
    return this.#input.value;
  }

  set text(text) {
    this.#input.value = text;
    this.#menu.close();
    this.#edited();
  }

  set chip(chip) {
    fill(this.#context, chip);
  }

  get source() {
    return this.#sources.value;
  }

  get sourceNames() {
    return [...this.#sources.options].map(({ value }) => value).filter(Boolean);
  }

  set sources(sources) {
    const options = sources.map(({ name, description }) => el("option", { value: name, title: description }, name));
    fill(this.#sources, el("option", { value: "" }, gettext("All sources")), options);
    this.#picker.hidden = sources.length < 2;
  }

  get busy() {
    return this.#send.hidden;
  }

  set busy(busy) {
    if (document.activeElement === (busy ? this.#send : this.#stop)) this.focus();
    this.#send.hidden = busy;
    this.#stop.hidden = !busy;
  }

  focus() {
    // On a touch screen, focus would raise the keyboard over the answer.
    if (matchMedia("(pointer: coarse)").matches) return;
    // In the side panel, it is not to be taken from the page beside it.
    if (frameElement && frameElement !== parent.document.activeElement) return;
    this.#input.focus();
  }

  complain(message) {
    fill(this.#problem, notice("danger", "error", message));
  }

  get #length() {
    return [...this.text.trim()].length; // in code points, as the server counts
  }

  get #namesTool() {
    return /^\/.*$/.test(this.text);
  }

  // A draft stays where it is, and the menu is then not filtered.
  #toggleMenu() {
    if (this.#menu.isOpen) {
      if (this.text === "/") this.text = "";
      this.#menu.close();
      return;
    }
    if (this.#length === 0) this.text = "/";
    this.#input.focus();
    this.#menu.open(this.#namesTool ? this.text.slice(1) : "");
  }

  #choose(tool) {
    if (this.#namesTool) this.text = "";
    this.handlers.onTool(tool);
  }

  #edited() {
    fill(this.#problem);
    this.#send.disabled = this.#length === 0;
    this.#count.textContent = this.#length > 0.9 * this.maxChars ? `${this.#length} / ${this.maxChars}` : "";
    this.#input.style.height = "auto";
    this.#input.style.height = `${this.#input.scrollHeight}px`;
    this.handlers.onEdit(this.text);
  }

  #submit() {
    if (this.busy || this.#length === 0) return;
    if (this.#length > this.maxChars) {
      const tooLong = gettext("A message can have at most %(limit)s characters. Shorten it and send it again.");
      this.complain(format(tooLong, { limit: this.maxChars }));
      return;
    }
    const text = this.text.trim();
    this.text = "";
    this.handlers.onSend(text);
  }
}
