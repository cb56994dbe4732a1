import { copy } from "../lib/clipboard.js";
import { button, el, fill, icon, iconButton, notice } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { renderMarkdown } from "../lib/markdown.js";
import { resultCard } from "../results/result.js";
import { drawSteps } from "./steps.js";

const ROUTES = {
  certified: [
    "verified",
    gettext("Certified"),
    gettext("Built from definitions that a steward curated, with no model."),
  ],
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
  #standing = el("header");
  #steps = el("details", { class: "steps" });
  #text = el("div", { class: "prose" });
  #caveats = el("div", { class: "caveats" });
  #results = el("div", { class: "results" });
  #ending = el("div", { class: "ending" });
  #cards = new Map();

  constructor(turn, ask) {
    this.ask = ask;
    this.element = el(
      "article",
      { class: "turn" },
      el("h2", { class: "question" }, turn.message),
      // How far to trust it comes before the tables, which may fill the screen.
      el(
        "div",
        { class: "answer" },
        this.#standing,
        this.#steps,
        this.#text,
        this.#caveats,
        this.#results,
        this.#ending,
      ),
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
    if (turn.status !== before.status) this.#drawOutcome();
  }

  #drawResults() {
    const kept = new Set(this.turn.results.map((result) => result.id));
    for (const [id, card] of this.#cards) if (!kept.has(id)) card.remove();
    for (const result of this.turn.results) {
      if (!this.#cards.has(result.id)) this.#cards.set(result.id, this.#results.appendChild(resultCard(result)));
    }
  }

  #drawOutcome() {
    const { status, withheld, message, caveats, suggestions } = this.turn;
    const retry = withheld || status === "failed" || status === "cancelled";
    const again = withheld ? gettext("Run again") : gettext("Try again");
    this.#text.className = `prose ${withheld ? "notice" : status === "failed" ? "notice danger" : ""}`;
    fill(this.#standing, this.#badges());
    fill(
      this.#caveats,
      caveats.length > 0 &&
        notice(
          "warning",
          "info",
          caveats.map((caveat) => el("p", {}, caveat)),
        ),
    );
    fill(
      this.#ending,
      retry && button("refresh", again, () => this.ask(message)),
      suggestions.length > 0 && questionButtons(suggestions, this.ask),
    );
  }

  #badges() {
    const { status, withheld, route, confidence, text } = this.turn;
    if (status === "running") return el("p", { class: "working" }, gettext("Working on it…"));
    if (status === "cancelled") return el("span", { class: "badge" }, icon("stop_circle"), gettext("Stopped"));
    if (status !== "done" || withheld || !ROUTES[route]) return null;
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
