import { answerActions } from "../boards/pin.js";
import { Builder } from "../builder/builder.js";
import { copy } from "../lib/clipboard.js";
import { button, el, fill, icon, iconButton, notice } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { renderMarkdown } from "../lib/markdown.js";
import { resultCard } from "../results/result.js";
import { confirmationCard } from "../tools/card.js";
import { citationList } from "./citations.js";
import { feedbackButtons, inboxNotice } from "./feedback.js";
import { drawSteps } from "./steps.js";

const ROUTES = {
  certified: [
    "verified",
    gettext("Certified"),
    gettext("Built from definitions that a steward curated, with no model."),
  ],
  metrics: [
    "function",
    gettext("From metrics"),
    gettext("Built from definitions that a steward curated. A model matched some of your words to them."),
  ],
  cache: [
    "history",
    gettext("Reused query"),
    gettext("A model wrote this query earlier, and it was run again just now."),
  ],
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
  #header = el("header");
  #feedback = el("div", { class: "feedback" });
  #steps = el("details", { class: "steps" });
  #text = el("div", { class: "prose" });
  #chips = el("div");
  #caveats = el("div", { class: "caveats" });
  #results = el("div", { class: "results" });
  #action = el("div");
  #ending = el("div", { class: "ending" });
  #cards = new Map();
  #builder = null;

  /** `handlers` are ask(message), build(query, caption), openForm(tool, arguments) and decide(turn, action, approve). */
  constructor(turn, handlers) {
    this.handlers = handlers;
    this.element = el(
      "article",
      { class: "turn", tabindex: -1 },
      heading(turn),
      // How far to trust it comes before the tables, which may fill the screen.
      el(
        "div",
        { class: "answer" },
        this.#header,
        this.#feedback,
        this.#steps,
        this.#text,
        this.#chips,
        this.#caveats,
        this.#results,
        this.#action,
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
    this.#drawBuilder();
    if (turn.actions[0]?.id !== before.actions?.[0]?.id) this.#drawAction();
    if (turn.status !== before.status || turn.seq !== before.seq) this.#drawOutcome();
  }

  focus() {
    this.element.focus({ preventScroll: true });
  }

  #drawBuilder() {
    const { status, route, results, withheld } = this.turn;
    const parsed = route === "certified" || route === "metrics";
    const query = status === "done" && parsed && !withheld && results.length === 1 && results[0].query;
    if (!query) this.#builder = null;
    else if (!this.#builder) this.#builder = new Builder(query, this.handlers.build);
    if (this.#chips.firstChild !== (this.#builder?.element ?? null)) fill(this.#chips, this.#builder?.element);
    if (query) foldReading(this.#text);
  }

  #drawAction() {
    const { turn_id: turnId, actions } = this.turn;
    const card = (action) => confirmationCard(action, (approve) => this.handlers.decide(turnId, action.id, approve));
    fill(this.#action, actions.map(card));
  }

  #drawResults() {
    const kept = new Set(this.turn.results.map((result) => result.id));
    for (const [id, card] of this.#cards) if (!kept.has(id)) card.remove();
    for (const result of this.turn.results) {
      // A model may choose the chart after the rows have been shown.
      const [shown, chart] = [this.#cards.get(result.id), JSON.stringify(result.chart ?? null)];
      if (shown && (shown.dataset.chart === chart || shown.querySelector(".chart-controls:not([hidden])"))) continue;
      // The tables of "Why did it change?" are worked out from their SQL's rows, so only their query can be pinned.
      const explains = result.columns?.[0].role === "total" || result.columns?.some(({ role }) => role === "before");
      const actions = (explains ? result.query : result.sql) ? answerActions(result) : [];
      // A query that came from a tool call may hold a model's placeholders for personal values.
      const builder = this.turn.steps.length === 0 && !explains && isDrillable(result.query) && new Builder(result.query, this.handlers.build);
      const onDrill = builder && ((row) => builder.drill(row));
      const card = resultCard(result, { onDrill, actions, title: this.turn.message });
      card.dataset.chart = chart;
      if (shown) shown.replaceWith(card);
      else this.#results.append(card);
      this.#cards.set(result.id, card);
    }
  }

  #drawOutcome() {
    const { status, withheld, caveats, citations, suggestions } = this.turn;
    const retry = withheld || status === "failed" || status === "cancelled";
    this.#text.className = `prose ${withheld ? "notice" : status === "failed" ? "notice danger" : ""}`;
    fill(this.#header, this.#badges());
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
      citations.length > 0 && citationList(citations),
      retry && this.#retryButton(),
      suggestions.length > 0 && questionButtons(suggestions, this.handlers.ask),
      this.turn.in_inbox && this.turn.helpful !== false && inboxNotice(),
    );
  }

  #retryButton() {
    const { message, withheld, command } = this.turn;
    const reopen = () => this.handlers.openForm(command.tool, command.arguments);
    const again = withheld ? gettext("Run again") : gettext("Try again");
    if (command?.built) return button("refresh", again, () => this.handlers.build(command.arguments, message));
    if (command) return button("edit_note", gettext("Open the form"), reopen);
    return message !== "" && button("refresh", again, () => this.handlers.ask(message));
  }

  #badges() {
    const { status, withheld, route, confidence, text, message } = this.turn;
    if (status === "running") return el("p", { class: "working" }, gettext("Working on it…"));
    if (message === "" || endsWithClosedCard(this.turn)) return null;
    if (status === "cancelled") return el("span", { class: "badge" }, icon("stop_circle"), gettext("Stopped"));
    if (status === "waiting" || withheld || isFromMenu(this.turn)) return null;
    if (status === "failed" || !ROUTES[route]) return feedbackButtons(this.turn, this.#feedback);
    const [symbol, name, meaning] = ROUTES[route];
    return [
      el("span", { class: `badge ${route}`, title: meaning }, icon(symbol), name),
      el("span", { class: `confidence ${confidence}` }, CONFIDENCE[confidence]),
      iconButton("content_copy", gettext("Copy answer"), () => copy(text)),
      feedbackButtons(this.turn, this.#feedback),
    ];
  }
}

function isFromMenu({ command }) {
  return command && !command.built;
}

function isDrillable(query) {
  return Boolean(query?.metric && (query.group_by || query.grain));
}

/** The chips say how the question was read, so the list that ends a certified answer is folded away. */
function foldReading(prose) {
  const list = prose.querySelector(":scope > p + ul:last-child");
  const title = list?.previousElementSibling;
  if (list) title.replaceWith(el("details", { class: "reading" }, el("summary", {}, title.textContent.replace(/:$/, "")), list));
}

function heading(turn) {
  if (turn.message) return el("h2", { class: isFromMenu(turn) ? "question command" : "question" }, turn.message);
  return el("h2", { class: "from-steward" }, icon("notifications"), gettext("Notice from Steward"));
}

// The server's last words are then the step's own error. There is no answer to rate.
function endsWithClosedCard({ steps, text }) {
  return steps.some(({ error }) => error && text.endsWith(error));
}

export function questionButtons(questions, ask) {
  return el(
    "div",
    { class: "suggestions", role: "group", "aria-label": gettext("Suggested questions") },
    questions.map((question) => button("subdirectory_arrow_right", question, () => ask(question))),
  );
}
