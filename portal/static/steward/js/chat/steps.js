import { el, fill, icon } from "../lib/dom.js";
import { format, gettext, ngettext } from "../lib/i18n.js";
import { textOf } from "../results/values.js";

/** Show a turn's tool calls in a <details>, which stays as the reader left it. */
export function drawSteps(details, steps) {
  const count = steps.length;
  details.hidden = count === 0;
  if (!details.firstChild) details.append(el("summary"), el("ol"));
  fill(details.firstChild, format(ngettext("%(count)s step", "%(count)s steps", count), { count }));
  fill(details.lastChild, steps.map(step));
}

function step({ tool, arguments: given, ok, error }) {
  const [symbol, outcome] = {
    true: ["check_circle", gettext("Succeeded")],
    false: ["error", gettext("Failed")],
    null: ["pending", gettext("Not finished")],
  }[ok];
  // A model's malformed arguments arrive as they were written, and need not be an object.
  const lines =
    given?.constructor === Object
      ? Object.entries(given).map(([name, value]) => `${name}: ${textOf(value)}`)
      : [textOf(given)];
  return el(
    "li",
    { "data-ok": String(ok) },
    el("span", { role: "img", "aria-label": outcome, title: outcome }, icon(symbol)),
    el(
      "div",
      {},
      el("code", {}, tool),
      lines.length > 0 && el("pre", {}, lines.join("\n")),
      error && el("p", {}, error.message ?? error),
    ),
  );
}
