// The chat page: ties the conversation and the thread list to the address bar and the heading.
import { AGENT, get } from "../lib/api.js";
import { gettext } from "../lib/i18n.js";
import { toast } from "../lib/toast.js";
import { contextIn } from "./address.js";
import { Conversation } from "./conversation.js";
import { ThreadList, threadUrl } from "./threads.js";

const conversation = new Conversation(document.getElementById("conversation"), () => {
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

function setContext(context) {
  conversation.setContext(context);
  conversation.shared.set("context", context); // for a reload
}

/** The arguments in a link that asks why a metric changed, such as an alert's, or null. */
function whyIn(search) {
  try {
    return JSON.parse(new URLSearchParams(search).get("why"));
  } catch {
    toast(gettext("This link is incomplete. Ask your question here instead."), 6000);
    return null;
  }
}

/** A link with a context or a "why" starts a chat about it. With nothing in the address, the panel's chat goes on. */
async function start() {
  const linked = contextIn(location.search);
  const why = whyIn(location.search);
  const named = new URLSearchParams(location.search).get("thread");
  const threadId = named || (linked || why ? null : await conversation.sharedThread());
  const goesOn = threadId === conversation.shared.get("thread");
  setContext(linked ?? (goesOn ? conversation.shared.get("context") : null));
  history.replaceState(null, "", threadUrl(threadId));
  conversation.open(threadId);
  if (why) conversation.run("explain_change", why);
  markThread();
}

function openFromAddress() {
  setContext(null);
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
document.getElementById("assistant-toggle").addEventListener("click", () => conversation.composer.focus());
start();
threads.load();
