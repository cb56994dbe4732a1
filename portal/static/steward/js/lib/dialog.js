import { el } from "./dom.js";
import { gettext } from "./i18n.js";

/** Ask before something that cannot be undone. Resolves to whether the person agreed. */
export function confirmDanger(question, consequence, verb) {
  const dialog = el(
    "dialog",
    { class: "card", "aria-label": question },
    el("h2", {}, question),
    el("p", { class: "muted" }, consequence),
    el(
      "form",
      { method: "dialog" },
      el("button", { class: "button" }, gettext("Cancel")),
      el("button", { class: "button danger", value: "yes" }, verb),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
