import { button, composing, el, notice } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { summary, tierBadge } from "./catalog.js";
import { toolFields } from "./fields.js";

/**
 * Ask for a tool's arguments in a dialog, starting from those `given`. `onEdit` and `onRun` get the filled ones;
 * after Cancel, `onEdit` gets null.
 */
export function openToolForm(tool, { given, sources, problem, onEdit, onRun }) {
  const fields = toolFields(tool, given, sources);
  const filled = () =>
    Object.fromEntries(fields.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined));
  const cancel = () => {
    onEdit(null);
    dialog.close();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    dialog.close();
    onRun(filled());
  };
  const onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || composing(event)) return;
    event.preventDefault();
    event.currentTarget.requestSubmit();
  };
  const verb = { 1: gettext("Run"), 2: gettext("Review"), 3: gettext("Show the plan") }[tool.tier];
  const dialog = el(
    "dialog",
    { class: "card tool-form", "aria-label": tool.title, onclose: () => dialog.remove() },
    el("header", {}, el("h2", {}, tool.title), tierBadge(tool), el("p", { class: "help", lang: "en" }, summary(tool))),
    problem && el("div", { role: "alert" }, notice("danger", "error", problem)),
    el(
      "form",
      { onsubmit, onkeydown, oninput: () => onEdit(filled()) },
      el(
        "div",
        { class: "stack" },
        fields.map(({ element }) => element),
      ),
      el(
        "footer",
        {},
        tool.schema.required && el("span", { class: "help" }, gettext("* Required")),
        button(null, gettext("Cancel"), cancel),
        el("button", { class: "button primary" }, verb),
      ),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("form").elements[0].focus();
}
