import { AGENT, get, list, loginUrl, request } from "../lib/api.js";
import { button, el, fill, notice } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { toastError } from "../lib/toast.js";
import { Composer } from "./composer.js";
import { applyEvent, newTurn } from "./events.js";
import { ChatSocket } from "./socket.js";
import { TurnView } from "./turn.js";
import { Unsent } from "./unsent.js";
import { welcome } from "./welcome.js";

/** One thread at a time, drawn inside `root`. It knows nothing of the page around it, nor of the address bar. */
export class Conversation {
  threadId = null;
  #welcome = el("div", { class: "welcome" });
  #turns = el("div", { class: "turns" });
  #connection = el("div", { class: "connection", role: "status" });
  #announcer = el("div", { class: "unseen", role: "status" });
  #visit = 0; // counts calls to open(), so that what arrives late for an earlier one is dropped
  #loading = false;
  #running = null; // the view of the turn in progress
  #stopWanted = false;

  /** `onAccepted` is called whenever the server takes a message, which may have made a thread. */
  constructor(root, onAccepted) {
    this.onAccepted = onAccepted;
    this.drafts = new Unsent("draft", root.dataset.user);
    this.outbox = new Unsent("frame", root.dataset.user);
    this.socket = new ChatSocket((state) => this.#showConnection(state));
    this.composer = new Composer(Number(root.dataset.maxChars), {
      onSend: this.ask,
      onStop: () => this.#stop(),
      onEdit: (text) => this.drafts.set(this.threadId, text),
      onSource: () => this.#suggest().catch(toastError),
    });
    const scroller = el("div", { class: "scroller" }, this.#welcome, this.#turns);
    fill(root, scroller, this.#connection, this.composer.element, this.#announcer);
    this.#suggest().then(({ sources }) => (this.composer.sources = sources), toastError);
  }

  /** Show a thread, or with null an empty conversation. */
  async open(threadId) {
    const visit = ++this.#visit;
    this.threadId = threadId;
    this.socket.unfollowAll();
    this.#setRunning(null);
    this.#welcome.hidden = threadId !== null;
    fill(this.#turns);
    this.composer.text = this.drafts.get(threadId) ?? "";
    this.composer.focus();
    this.#loading = threadId !== null;
    if (threadId) {
      const { items = [], error } = await list(`${AGENT}/threads/${threadId}/messages`).catch((error) => ({ error }));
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
    // Not randomUUID(), which an installation on plain HTTP does not have.
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const [thread, source] = [this.threadId ?? undefined, this.composer.source || undefined];
    this.#send({ message, thread_id: thread, source, idempotency_key: key });
    this.composer.focus();
  };

  #send(frame) {
    const [visit, threadId] = [this.#visit, this.threadId];
    const view = this.#add(newTurn(frame.message));
    view.element.scrollIntoView();
    this.#setRunning(view);
    this.outbox.set(threadId, frame);
    const accepted = (event) => {
      this.outbox.set(threadId, null);
      if (visit === this.#visit) this.#adopt(view, event);
      this.onAccepted();
    };
    const refused = (error) => {
      this.outbox.set(threadId, null);
      this.#giveBack(threadId, frame.message);
      if (visit !== this.#visit) return;
      view.element.remove();
      this.#setRunning(null);
      this.#welcome.hidden = threadId !== null;
      this.composer.complain(error.message);
    };
    this.socket.ask(frame, accepted, refused);
  }

  #adopt(view, { thread_id: threadId, turn_id: turnId, seq }) {
    // A message sent again after a reload may already be in the history.
    this.#turns.querySelector(`[data-turn="${turnId}"]`)?.remove();
    view.element.dataset.turn = turnId;
    this.drafts.set(this.threadId, null);
    this.threadId = threadId;
    this.drafts.set(threadId, this.composer.text);
    this.socket.listen(turnId, seq, (event) => this.#advance(view, event));
    if (this.#stopWanted) this.#stop();
  }

  #restore(turn) {
    const view = this.#add(turn);
    view.element.dataset.turn = turn.turn_id;
    if (turn.status !== "running") return;
    this.#setRunning(view);
    this.socket.follow(turn.turn_id, turn.seq, (event) => this.#advance(view, event));
  }

  #add(turn) {
    const view = new TurnView(turn, this.ask);
    this.#welcome.hidden = true;
    this.#turns.append(view.element);
    return view;
  }

  #advance(view, event) {
    view.show(applyEvent(view.turn, event));
    if (view.turn.status === "running") return;
    if (view === this.#running) this.#setRunning(null);
    this.#announcer.textContent = view.element.querySelector(".prose").textContent;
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
    if (turnId) request(`${AGENT}/turns/${turnId}/cancel`, "POST").catch(toastError);
  }

  /** Return a message to its thread's composer, ahead of anything typed since. */
  #giveBack(threadId, message) {
    const text = [message, this.drafts.get(threadId)].filter(Boolean).join("\n");
    if (threadId === this.threadId) this.composer.text = text;
    else this.drafts.set(threadId, text);
  }

  async #suggest() {
    const { source } = this.composer;
    const suggestions = await get(`${AGENT}/suggestions?${new URLSearchParams(source ? { source } : {})}`);
    if (source === this.composer.source) fill(this.#welcome, welcome(suggestions, this.ask));
    return suggestions;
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
