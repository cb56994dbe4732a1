import { el, icon } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";

const KINDS = {
  term: ["menu_book", gettext("Term")],
  example: ["lightbulb", gettext("Example")],
  document: ["description", gettext("Document")],
  path: ["route", gettext("Analytic path")],
};

/** The curated knowledge that an answer drew on. */
export function citationList(citations) {
  return el("ul", { class: "citations", "aria-label": gettext("Based on") }, citations.map(citation));
}

function citation({ kind, title, link }) {
  const [symbol, name] = KINDS[kind];
  const content = [icon(symbol), el("small", {}, name), el("span", {}, title)];
  return el("li", {}, el(link ? "a" : "div", { href: link || null, title }, ...content));
}
