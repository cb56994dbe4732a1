// The Explore page: a conversation that starts from an empty query builder.
import { Conversation } from "../chat/conversation.js";
import { el } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { Builder } from "./builder.js";

const conversation = new Conversation(document.getElementById("conversation"), () => {
  history.replaceState(null, "", `?thread=${conversation.threadId}`);
});
conversation.opening = [
  el("h2", {}, gettext("Explore a metric")),
  el("p", { class: "muted" }, gettext("Choose a metric, then group, filter and compare it. Each change runs at once.")),
  new Builder(undefined, conversation.build).element,
];
document.getElementById("assistant-toggle")?.addEventListener("click", () => conversation.composer.focus());
conversation.open(new URLSearchParams(location.search).get("thread") || null);
