import { composing, el, fill, icon, iconButton, notice } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";

/** The box that a question is typed in, with the source picker and the send or stop button. */
export class Composer {
  #problem = el("div", { role: "alert" });
  #count = el("span", { class: "count" });
  #sources = el("select", { "aria-label": gettext("Source") });
  #picker = el("label", { class: "picker", hidden: true }, icon("database"), this.#sources);
  #input = el("textarea", {
    rows: 1,
    "aria-label": gettext("Your question"),
    placeholder: gettext("Ask about your data"),
  });
  #send = iconButton("arrow_upward", gettext("Send"), () => this.#submit(), "primary");
  #stop = iconButton("stop", gettext("Stop"), () => this.handlers.onStop(), "primary");

  /** `handlers` are onSend(text), onStop(), onEdit(text) and onSource(). */
  constructor(maxChars, handlers) {
    Object.assign(this, { maxChars, handlers });
    const tools = el("div", { class: "tools" }, this.#picker, this.#count, this.#send, this.#stop);
    this.element = el("div", { class: "composer" }, this.#problem, el("div", { class: "box" }, this.#input, tools));
    this.#sources.addEventListener("change", handlers.onSource);
    this.#input.addEventListener("input", () => this.#edited());
    this.#input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || composing(event)) return;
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
    this.#edited();
  }

  get source() {
    return this.#sources.value;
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
    this.#input.focus();
  }

  complain(message) {
    fill(this.#problem, notice("danger", "error", message));
  }

  get #length() {
    return [...this.text.trim()].length; // in code points, as the server counts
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
