import { AGENT, get, list, loginUrl, request } from "../lib/api.js";
import { button, el, fill, notice } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { toast, toastError } from "../lib/toast.js";
import { findTool } from "../tools/catalog.js";
import { openToolForm } from "../tools/form.js";
import { Composer } from "./composer.js";
import { contextChip } from "./context.js";
import { applyEvent, newTurn } from "./events.js";
import { ChatSocket } from "./socket.js";
import { TurnView } from "./turn.js";
import { Unsent } from "./unsent.js";
import { welcome } from "./welcome.js";

const LOOK_AGAIN = 15_000;

const messagesUrl = (threadId) => `${AGENT}/threads/${threadId}/messages?defer=true`;

// The editor's SQL and its error change as the user works on one problem.
const subjectOf = (context) => JSON.stringify({ ...context, sql: undefined, error: undefined });

/** One thread at a time, drawn inside `root`. It knows nothing of the page around it, nor of the address bar. */
export class Conversation {
  threadId = null;
  context = null; // about the user's page; it goes with every question
  opening = null; // what an empty conversation shows in place of the suggested questions
  #welcome = el("div", { class: "welcome" });
  #turns = el("div", { class: "turns" });
  #connection = el("div", { class: "connection", role: "status" });
  #announcer = el("div", { class: "unseen", role: "status" });
  #visit = 0; // counts calls to open(), so that what arrives late for an earlier one is dropped
  #loading = false;
  #running = null; // the view of the turn in progress
  #stopWanted = false;
  #suggesting; // a timer

  /** `onAccepted` is called whenever the server takes a message, which may have made a thread. */
  constructor(root, onAccepted) {
    if (!JSON.rawJSON) {
      const tooOld = gettext("This browser is too old to show numbers exactly. Update it to use the chat.");
      fill(root, notice("danger", "error", tooOld));
      throw new Error("JSON source text access is missing");
    }
    this.onAccepted = onAccepted;
    this.shared = new Unsent("shared", root.dataset.user);
    this.drafts = new Unsent("draft", root.dataset.user);
    this.outbox = new Unsent("frame", root.dataset.user);
    this.forms = new Unsent("form", root.dataset.user);
    this.socket = new ChatSocket((state) => this.#showConnection(state));
    this.composer = new Composer(Number(root.dataset.maxChars), {
      onSend: this.ask,
      onTool: (tool) => this.#useTool(tool),
      onStop: () => this.#stop(),
      onEdit: (text) => this.drafts.set(this.threadId, text),
      onSource: () => this.#suggest(),
    });
    const scroller = el("div", { class: "scroller" }, this.#welcome, this.#turns);
    fill(root, scroller, this.#connection, this.composer.element, this.#announcer);
    this.setContext(null);
    // A look that fails is not reported: the next one follows, and the socket already tells of a lost connection.
    const lookAgain = () => this.#lookAgain().catch(() => {});
    setInterval(lookAgain, LOOK_AGAIN);
    addEventListener("focus", lookAgain);
    document.addEventListener("visibilitychange", lookAgain);
  }

  /** The thread that this tab last showed, on the chat page or in the panel, unless it has been deleted since. */
  async sharedThread() {
    const threadId = this.shared.get("thread");
    const thread = threadId && (await get(`${AGENT}/threads/${threadId}`).catch(() => null));
    return thread ? threadId : null;
  }

  /** Whether the open thread's last question in this tab was asked about the same page and thing. */
  isAbout(context) {
    return this.shared.get(`subject.${this.threadId}`) === subjectOf(context);
  }

  /** It holds at once. Its chip and its suggestions follow once it has stayed the same for `pause` milliseconds. */
  setContext(context, pause = 0) {
    this.context = context;
    if (!context) this.composer.chip = null;
    clearTimeout(this.#suggesting);
    this.#suggesting = setTimeout(() => this.#suggest(), pause);
  }

  /** Show a thread, or with null an empty conversation. */
  async open(threadId) {
    const visit = ++this.#visit;
    this.threadId = threadId;
    this.shared.set("thread", threadId);
    this.socket.unfollowAll();
    this.#setRunning(null);
    this.#welcome.hidden = threadId !== null;
    fill(this.#turns);
    this.composer.text = this.drafts.get(threadId) ?? "";
    this.composer.focus();
    this.#loading = threadId !== null;
    if (threadId) {
      const { items = [], error } = await list(messagesUrl(threadId)).catch((error) => ({ error }));
      if (visit !== this.#visit) return;
      this.#loading = false;
      if (error) this.#showFailure(error);
      for (const turn of items) this.#restore(turn);
      this.#turns.lastChild?.scrollIntoView();
    }
    const frame = this.outbox.get(threadId);
    if (frame) this.#send(frame);
  }

  ask = (message) => {
    if (this.#running || this.#loading) {
      this.#giveBack(this.threadId, message);
      return;
    }
    this.#start({ message, context: this.context ?? undefined });
  };

  /** Run a query from the builder. Its caption stands in the thread as the question. */
  build = (query, caption) => {
    if (this.#running || this.#loading) toast(gettext("This chat is still answering. Wait for it, or stop it."), 4000);
    else this.#start({ message: caption, query });
  };

  #useTool(tool) {
    if (Object.keys(tool.schema.properties).length === 0) this.run(tool.name, {});
    else this.#openForm(tool.name);
  }

  async #openForm(name, given = this.forms.get(name), problem = undefined) {
    const tool = await findTool(name).catch(toastError);
    if (!tool) return;
    openToolForm(tool, {
      given: given ?? (tool.tier === 1 ? { source: this.composer.source } : {}),
      sources: this.composer.sourceNames,
      problem,
      onEdit: (filled) => this.forms.set(name, filled),
      onRun: (filled) => this.run(name, filled),
    });
  }

  /** Run a tool, as the "/" menu does. */
  run(tool, given) {
    const busy = gettext("This chat is still answering. Wait for it, or stop it.");
    if (this.#running || this.#loading) this.#openForm(tool, given, busy);
    else this.#start({ tool, arguments: given });
  }

  #start(request) {
    // Not randomUUID(), which an installation on plain HTTP does not have.
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const [thread, source] = [this.threadId ?? undefined, this.composer.source || undefined];
    this.#send({ ...request, thread_id: thread, source, idempotency_key: key });
    // From a new turn, Tab leads to its chips. The message box would bring up a phone's keyboard.
    if (request.query) this.#running.focus();
    else this.composer.focus();
  }

  #send(frame) {
    const [visit, threadId] = [this.#visit, this.threadId];
    const view = this.#add(newTurn(frame));
    view.element.scrollIntoView();
    this.#setRunning(view);
    this.outbox.set(threadId, frame);
    const accepted = (event) => {
      this.outbox.set(threadId, null);
      if (frame.tool) this.forms.set(frame.tool, null);
      this.socket.catchUp(); // the server has cancelled any open card
      if (visit === this.#visit) this.#adopt(view, event);
      this.onAccepted();
    };
    const refused = (error) => {
      this.outbox.set(threadId, null);
      if (frame.message && !frame.query) this.#giveBack(threadId, frame.message);
      if (visit !== this.#visit) return;
      view.element.remove();
      this.#setRunning(null);
      this.#welcome.hidden = threadId !== null;
      if (frame.tool) this.#openForm(frame.tool, frame.arguments, error.message);
      else this.composer.complain(error.message);
    };
    this.socket.ask(frame, accepted, refused);
  }

  #adopt(view, { thread_id: threadId, turn_id: turnId, seq }) {
    // A message sent again after a reload may already be in the history.
    this.#turns.querySelector(`[data-turn="${turnId}"]`)?.remove();
    view.element.dataset.turn = turnId;
    this.drafts.set(this.threadId, null);
    this.threadId = threadId;
    this.shared.set("thread", threadId);
    this.drafts.set(threadId, this.composer.text);
    this.shared.set(`subject.${threadId}`, subjectOf(this.context));
    this.socket.listen(turnId, seq, (event) => this.#advance(view, event));
    if (this.#stopWanted) this.#stop();
  }

  #restore(turn) {
    const view = this.#add(turn);
    view.element.dataset.turn = turn.turn_id;
    if (turn.status === "running") this.#setRunning(view);
    if (["running", "waiting"].includes(turn.status)) {
      this.socket.follow(turn.turn_id, turn.seq, (event) => this.#advance(view, event));
    }
    return view;
  }

  /** Pick up what happened without this page: a card that was closed, a notice, a message from another tab. */
  async #lookAgain() {
    if (!this.threadId || this.#loading || document.hidden) return;
    this.socket.catchUp();
    const [visit, url] = [this.#visit, messagesUrl(this.threadId)];
    if (this.#running || (await get(`${url}&page_size=1`)).count === this.#turns.children.length) return;
    const { items } = await list(url);
    if (visit !== this.#visit || this.#running) return;
    for (const failure of this.#turns.querySelectorAll(":scope > :not([data-turn])")) failure.remove();
    for (const [index, turn] of items.entries()) {
      if (this.#turns.querySelector(`[data-turn="${turn.turn_id}"]`)) continue;
      const next = this.#turns.children[index] ?? null;
      this.#turns.insertBefore(this.#restore(turn).element, next);
      if (turn.message === "") toast(gettext("Steward added a notice to this chat."), 5000);
    }
  }

  #add(turn) {
    const view = new TurnView(turn, {
      ask: this.ask,
      build: this.build,
      openForm: (name, given) => this.#openForm(name, given),
      decide: (...decision) => {
        this.composer.focus();
        return this.socket.decide(...decision);
      },
    });
    this.#welcome.hidden = true;
    this.#turns.append(view.element);
    return view;
  }

  #advance(view, event) {
    view.show(applyEvent(view.turn, event));
    if (event.type === "confirmed") this.#setRunning(view);
    if (!["done", "error"].includes(event.type)) return;
    if (view === this.#running) this.#setRunning(null);
    const card = view.element.querySelector(".confirmation");
    const waiting = card ? gettext("A card above the message box is waiting for your confirmation.") : "";
    this.#announcer.textContent = `${view.element.querySelector(".prose").textContent} ${waiting}`;
    card?.scrollIntoView({ block: "nearest" });
  }

  #setRunning(view) {
    this.#running = view;
    this.#stopWanted = false;
    this.composer.busy = view !== null;
  }

  // Through REST, which works while the socket is down.
  #stop() {
    const turnId = this.#running.element.dataset.turn;
    this.#stopWanted = true;
    if (turnId) request(`${AGENT}/turns/${turnId}/cancel`, "POST").then(() => this.socket.catchUp(), toastError);
  }

  /** Return a message to its thread's composer, ahead of anything typed since. */
  #giveBack(threadId, message) {
    const text = [message, this.drafts.get(threadId)].filter(Boolean).join("\n");
    if (threadId === this.threadId) this.composer.text = text;
    else this.drafts.set(threadId, text);
  }

  async #suggest() {
    const [source, context, url] = [this.composer.source, this.context, `${AGENT}/suggestions`];
    const asking = context
      ? request(url, "POST", { source, context }).then((response) => response.json())
      : get(`${url}?${new URLSearchParams(source ? { source } : {})}`);
    const offered = await asking.catch((error) => ({ error }));
    if (source !== this.composer.source || context !== this.context) return;
    if (offered.error) toastError(offered.error);
    // A context that the server refuses needs its chip most of all, to be removed by.
    const checked = offered.error ? { page: context?.page, context } : offered;
    this.composer.chip = context && contextChip(checked, () => this.#removeContext());
    if (offered.error) return;
    if (this.composer.sourceNames.length === 0) this.composer.sources = offered.sources;
    fill(this.#welcome, this.opening ?? welcome(offered, this.ask, (tool, given) => this.run(tool, given)));
  }

  #removeContext() {
    this.setContext(null);
    this.shared.set("context", null);
    this.composer.focus();
  }

  #showFailure(error) {
    const retry = button("refresh", gettext("Try again"), () => this.open(this.threadId));
    fill(this.#turns, el("div", { class: "turn" }, notice("danger", "error", error.message), el("div", {}, retry)));
  }

  #showConnection(state) {
    if (state === this.#connection.dataset.state) return; // or a screen reader would repeat it at every attempt
    this.#connection.dataset.state = state;
    const login = el("a", { href: loginUrl() }, gettext("Log in again"));
    fill(
      this.#connection,
      state === "reconnecting" && notice("warning", "sync", gettext("Reconnecting. Nothing will be lost.")),
      state === "ended" && notice("warning", "lock", gettext("Your login has ended."), " ", login),
    );
  }
}
