import { button, el, notice } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { questionButtons } from "./turn.js";

/** What an empty conversation shows, given the server's suggestions. */
export function welcome({ questions, commands, sources, has_model: hasModel }, ask, run) {
  const offers = questionButtons(questions, ask);
  offers.append(...commands.map(({ title, tool, arguments: given }) => button("bolt", title, () => run(tool, given))));
  const noAccess = gettext("No data has been shared with you yet. Ask an admin to grant you access to a table.");
  const noModel = gettext(
    "No model is connected, so Steward answers only questions about the metrics that your stewards defined.",
  );
  return [
    el("h2", {}, gettext("What would you like to know?")),
    el(
      "p",
      { class: "muted" },
      gettext("Ask in Korean or English. Answers are read live from the data that you may see."),
    ),
    offers.children.length > 0 && offers,
    sources.length === 0 ? notice("warning", "lock", noAccess) : !hasModel && el("p", { class: "help" }, noModel),
    el("p", { class: "help" }, gettext("Stewards may read a question that fails, is declined or gets a thumbs-down, but not its answer.")),
  ];
}
