import { copy } from "../lib/clipboard.js";
import { button, el, fill, icon, iconButton, notice } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { renderMarkdown } from "../lib/markdown.js";
import { resultCard } from "../results/result.js";
import { drawSteps } from "./steps.js";

const ROUTES = {
  certified: ["verified", gettext("Certified"), gettext("Built from definitions that a steward curated, with no model.")],
  cache: ["history", gettext("Model"), gettext("A model wrote this query earlier, and it was run again just now.")],
  model: ["auto_awesome", gettext("Model"), gettext("A model wrote this answer. Check the SQL before you rely on it.")],
};
const CONFIDENCE = {
  high: gettext("High confidence"),
  medium: gettext("Medium confidence"),
  low: gettext("Low confidence"),
};

/** A question and its answer. Only the parts that changed are drawn again, so sorting and focus outlive the stream. */
export class TurnView {
  turn = {};
  #steps = el("details", { class: "steps" });
  #text = el("div", { class: "prose" });
  #results = el("div", { class: "results" });
  #ending = el("div", { class: "ending" });
  #cards = new Map();

  constructor(turn, ask) {
    this.ask = ask;
    this.element = el(
      "article",
      { class: "turn" },
      el("h2", { class: "question" }, turn.message),
      el("div", { class: "answer" }, this.#steps, this.#text, this.#results, this.#ending),
    );
    this.show(turn);
  }

  show(turn) {
    const before = this.turn;
    this.turn = turn;
    this.element.dataset.status = turn.status;
    this.element.ariaBusy = turn.status === "running";
    if (turn.steps !== before.steps) drawSteps(this.#steps, turn.steps);
    if (turn.text !== before.text) renderMarkdown(this.#text, turn.text);
    if (turn.results !== before.results) this.#drawResults();
    if (turn.status !== before.status) this.#drawEnding();
  }

  #drawResults() {
    const kept = new Set(this.turn.results.map((result) => result.id));
    for (const [id, card] of this.#cards) if (!kept.has(id)) card.remove();
    for (const result of this.turn.results) {
      if (!this.#cards.has(result.id)) this.#cards.set(result.id, this.#results.appendChild(resultCard(result)));
    }
  }

  #drawEnding() {
    const { status, withheld, message, caveats, suggestions } = this.turn;
    if (status === "running") {
      fill(this.#ending, el("p", { class: "working" }, gettext("Working on it…")));
      return;
    }
    this.#text.className = `prose ${withheld ? "notice" : status === "failed" ? "notice danger" : ""}`;
    const again = withheld ? gettext("Run again") : gettext("Try again");
    fill(
      this.#ending,
      caveats.length > 0 && notice("warning caveats", "info", caveats.map((caveat) => el("p", {}, caveat))),
      el(
        "footer",
        {},
        status === "cancelled" && el("span", { class: "badge" }, icon("stop_circle"), gettext("Stopped")),
        status === "done" && !withheld ? this.#provenance() : button("refresh", again, () => this.ask(message)),
      ),
      suggestions.length > 0 && questionButtons(suggestions, this.ask),
    );
  }

  #provenance() {
    const { route, confidence, text } = this.turn;
    if (!ROUTES[route]) return [];
    const [symbol, name, meaning] = ROUTES[route];
    return [
      el("span", { class: `badge ${route}`, title: meaning }, icon(symbol), name),
      el("span", { class: `confidence ${confidence}` }, CONFIDENCE[confidence]),
      iconButton("content_copy", gettext("Copy answer"), () => copy(text)),
    ];
  }
}

export function questionButtons(questions, ask) {
  return el(
    "div",
    { class: "suggestions", role: "group", "aria-label": gettext("Suggested questions") },
    questions.map((question) => button("subdirectory_arrow_right", question, () => ask(question))),
  );
}
