import { el, icon, iconButton } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";

/** "Context: <page>", which unfolds to all that goes with a question. `context` is as the server checked it. */
export function contextChip({ page, context }, onRemove) {
  const { page: _, ...rest } = context;
  const subject = rest.mart ?? rest.board ?? ([rest.table, rest.column].filter(Boolean).join(".") || rest.catalog);
  const label = format(gettext("Context: %(page)s"), { page: [page, subject].filter(Boolean).join(" · ") });
  const values = Object.entries(rest).map(([name, value]) => `${name}: ${value}`);
  return el(
    "div",
    { class: "context" },
    values.length > 0
      ? el("details", {}, el("summary", {}, el("span", {}, label)), el("pre", { tabindex: 0 }, values.join("\n")))
      : el("p", {}, icon("web_asset"), el("span", {}, label)),
    iconButton("close", gettext("Remove the context"), onRemove),
  );
}
