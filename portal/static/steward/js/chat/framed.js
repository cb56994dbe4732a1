// The conversation inside the side panel. ../panel.js, on the page around it, calls `window.assistant`.
import { composing } from "../lib/dom.js";
import { Conversation } from "./conversation.js";

const TYPING_PAUSE = 400;

const conversation = new Conversation(document.getElementById("conversation"), () => {});
let opened;

window.assistant = {
  onEscape() {},

  get context() {
    return conversation.context;
  },

  /** With `asking`, the user pressed Ask AI, so a chat about something else does not go on. */
  async show(context, { focus, asking }) {
    conversation.setContext(context);
    if (focus) window.focus();
    opened ??= conversation.sharedThread().then((threadId) => conversation.open(threadId));
    await opened;
    if (asking && conversation.threadId && !conversation.isAbout(context)) conversation.open(null);
    if (focus) conversation.composer.focus();
  },

  startAnew(context) {
    conversation.setContext(context);
    window.focus();
    conversation.open(null);
  },

  /** The page has changed. A context that the user removed stays away. */
  follow(context) {
    if (conversation.context) conversation.setContext(context, TYPING_PAUSE);
  },
};

addEventListener("keydown", (event) => {
  const taken = event.defaultPrevented || composing(event) || event.target.closest("dialog");
  if (event.key === "Escape" && !taken) window.assistant.onEscape();
});
