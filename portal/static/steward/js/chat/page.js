// The chat page: ties the conversation and the thread list to the address bar and the heading.
import { AGENT, get } from "../lib/api.js";
import { fill, notice } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { Conversation } from "./conversation.js";
import { ThreadList, threadUrl } from "./threads.js";

const root = document.getElementById("conversation");
if (!JSON.rawJSON) {
  fill(
    root,
    notice("danger", "error", gettext("This browser is too old to show numbers exactly. Update it to use the chat.")),
  );
  throw new Error("JSON source text access is missing");
}

const conversation = new Conversation(root, () => {
  history.replaceState(null, "", threadUrl(conversation.threadId));
  markThread();
  threads.load();
});

const threads = new ThreadList(document.getElementById("threads"), {
  onOpen(threadId) {
    if (threadId !== conversation.threadId) history.pushState(null, "", threadUrl(threadId));
    openFromAddress();
  },
  onRenamed(threadId, title) {
    if (threadId === conversation.threadId) setTitle(title);
  },
  onDeleted(threadId) {
    if (threadId !== conversation.threadId) return;
    history.replaceState(null, "", threadUrl(null));
    openFromAddress();
  },
});

function openFromAddress() {
  conversation.open(new URLSearchParams(location.search).get("thread") || null);
  markThread();
}

async function markThread() {
  const { threadId } = conversation;
  threads.current = threadId;
  // The conversation itself reports a thread that cannot be read.
  const thread = threadId && (await get(`${AGENT}/threads/${threadId}`).catch(() => null));
  if (threadId === conversation.threadId) setTitle(thread?.title ?? gettext("New chat"));
}

function setTitle(title) {
  document.getElementById("heading").textContent = title;
  document.title = `${title} · Steward`;
}

addEventListener("popstate", () => {
  // The skip link changes only the fragment.
  if (location.pathname + location.search !== threadUrl(conversation.threadId)) openFromAddress();
});
openFromAddress();
threads.load();
