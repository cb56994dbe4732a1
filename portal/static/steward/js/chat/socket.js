import { loggedOut } from "../lib/api.js";
import { parseExact } from "../lib/json.js";

const LOGIN_ENDED = 4401;
const LONGEST_WAIT = 5000;

/**
 * The chat websocket, made to look as if it never dropped. After a reconnection it sends unaccepted messages again,
 * under the same keys, repeats unanswered decisions, and resumes each followed turn after the last event seen.
 */
export class ChatSocket {
  #socket;
  #failures = 0;
  #asked = new Map(); // idempotency key -> {frame, onAccepted, onRefused}
  #followed = new Map(); // turn id -> {seq, onEvent, decision}

  /** `onState` hears "open", "reconnecting" and "ended". */
  constructor(onState) {
    this.onState = onState;
    this.#connect();
  }

  ask(frame, onAccepted, onRefused) {
    this.#asked.set(frame.idempotency_key, { frame, onAccepted, onRefused });
    this.#send(frame);
  }

  /** Hear each event after `seq`, once and in order, of a turn that the server is already sending. */
  listen(turnId, seq, onEvent) {
    this.#followed.set(turnId, { seq, onEvent });
  }

  /** The same, for a turn that was started earlier or elsewhere. */
  follow(turnId, seq, onEvent) {
    this.listen(turnId, seq, onEvent);
    this.#resume(turnId);
  }

  /** Decide the card of a followed turn. The turn's events tell the outcome; the promise only ever tells a refusal. */
  decide(turnId, actionId, approve) {
    return new Promise((_, refuse) => {
      this.#followed.get(turnId).decision = { frame: { type: "confirm", action_id: actionId, approve }, refuse };
      this.#resume(turnId);
    });
  }

  /** Ask what has become of the followed turns. The server says nothing unasked about one that waits on a card. */
  catchUp() {
    for (const turnId of this.#followed.keys()) this.#resume(turnId);
  }

  unfollowAll() {
    this.#followed.clear();
  }

  #resume(turnId) {
    const { seq, decision } = this.#followed.get(turnId);
    if (decision) this.#send(decision.frame);
    this.#send({ type: "resume", turn_id: turnId, after: seq });
  }

  #send(frame) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(frame));
  }

  #connect() {
    this.#socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/chat/`);
    this.#socket.onmessage = ({ data }) => this.#receive(parseExact(data));
    this.#socket.onopen = () => {
      this.#failures = 0;
      this.onState("open");
      for (const { frame } of this.#asked.values()) this.#send(frame);
      this.catchUp();
    };
    this.#socket.onclose = async ({ code }) => {
      this.onState("reconnecting");
      // A refused handshake carries no code, and looks just like a server that is down.
      if (code === LOGIN_ENDED || (this.#failures > 0 && (await loggedOut()))) this.onState("ended");
      else setTimeout(() => this.#connect(), Math.min(250 * 2 ** this.#failures++, LONGEST_WAIT));
    };
  }

  #receive(event) {
    const asked = this.#asked.get(event.idempotency_key);
    if (asked) {
      this.#asked.delete(event.idempotency_key);
      (event.type === "error" ? asked.onRefused : asked.onAccepted)(event);
      return;
    }
    if (event.type === "error" && event.action_id) {
      const turn = [...this.#followed.values()].find(({ decision }) => decision?.frame.action_id === event.action_id);
      turn?.decision.refuse(new Error(event.message));
      delete turn?.decision;
      return;
    }
    const turn = this.#followed.get(event.turn_id);
    const last = ["done", "error"].includes(event.type);
    // An event that runs ahead of a replay comes again in its place.
    if (!turn || (event.seq !== turn.seq + 1 && !last)) return;
    if (event.type === "done" && event.seq <= turn.seq) return; // it still waits on the same card
    turn.seq = event.seq;
    delete turn.decision;
    if (last && event.turn?.status !== "waiting") this.#followed.delete(event.turn_id);
    turn.onEvent(event);
  }
}
