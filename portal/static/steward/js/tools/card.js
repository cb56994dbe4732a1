import { button, el, icon } from "../lib/dom.js";
import { format, gettext, language } from "../lib/i18n.js";
import { toastError } from "../lib/toast.js";
import { textOf } from "../results/values.js";
import { argumentLabel, findTool } from "./catalog.js";

const MOMENT = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };

/**
 * A call that waits for its asker. It never takes the focus, so no stray key confirms it.
 * `decide(approve)` settles only if the server refuses the decision.
 */
export function confirmationCard({ id, tool, arguments: given, expires_at: expiresAt }, decide) {
  const title = el("h3", { id: `title-${id}` }, tool);
  findTool(tool).then((found) => (title.textContent = found.title), toastError);
  const send = (approve) => async (event) => {
    if (event.detail > 1) return; // the second half of a double click may land on the next card
    buttons.disabled = true;
    await decide(approve).catch(toastError);
    buttons.disabled = false;
  };
  const buttons = el(
    "fieldset",
    { "aria-labelledby": title.id, "aria-describedby": `arguments-${id}` },
    button(null, gettext("Cancel"), send(false)),
    button("check", gettext("Confirm"), send(true), "primary"),
  );
  const rows = Object.entries(given).flatMap(([name, value]) => [
    el("dt", { title: name }, argumentLabel(name)),
    el("dd", {}, exactly(value)),
  ]);
  const expiry = gettext("This runs only if you confirm. The card expires on %(time)s.");
  return el(
    "section",
    { class: "confirmation", "aria-label": gettext("Waiting for your confirmation") },
    el("header", {}, icon("approval_delegation"), title, el("code", {}, tool)),
    el("dl", { id: `arguments-${id}` }, rows),
    el(
      "footer",
      {},
      el("p", { class: "help" }, format(expiry, { time: new Date(expiresAt).toLocaleString(language, MOMENT) })),
      buttons,
    ),
  );
}

// Characters that cannot be seen, or that turn the text around, are spelled out.
function exactly(value) {
  if (value?.length === 0) return el("span", { class: "null" }, gettext("empty"));
  if (Array.isArray(value)) return value.map((item) => el("span", { class: "item" }, exactly(item)));
  const spelled = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return textOf(value)
    .split(/((?![\t\n\r])[\p{Cc}\p{Cf}])/u)
    .map((piece, index) => (index % 2 ? el("span", { class: "null" }, spelled(piece)) : piece));
}
