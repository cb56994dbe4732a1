import { AGENT, list, request } from "../lib/api.js";
import { confirmDanger } from "../lib/dialog.js";
import { button, composing, el, fill, icon, iconButton } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";
import { toastError } from "../lib/toast.js";

const DAY = 24 * 60 * 60 * 1000;
const SEARCH_PAUSE = 150;

export function threadUrl(threadId) {
  return threadId ? `${location.pathname}?thread=${threadId}` : location.pathname;
}

/** The user's threads: new, search, rename and delete. */
export class ThreadList {
  #search = el("input", {
    type: "search",
    maxlength: 200,
    placeholder: gettext("Search chats"),
    "aria-label": gettext("Search chats"),
  });
  #list = el("nav", { "aria-label": gettext("Chats") });
  #pages = 1;
  #loads = 0;
  #current = null;

  /** `handlers` are onOpen(id or null), onRenamed(id, title) and onDeleted(id). */
  constructor(root, handlers) {
    this.handlers = handlers;
    const fresh = this.#link(null, icon("edit_square"), gettext("New chat"));
    fresh.className = "button";
    fill(root, fresh, el("label", { class: "search" }, icon("search"), this.#search), this.#list);
    let timer;
    this.#search.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(() => this.load(1), SEARCH_PAUSE);
    });
  }

  set current(threadId) {
    this.#current = threadId;
    for (const item of this.#list.querySelectorAll("li")) {
      item.firstChild.ariaCurrent = item.dataset.thread === threadId ? "page" : null;
    }
  }

  /** Read from the first page again: a new or deleted thread shifts every later page. */
  async load(pages = this.#pages) {
    const load = ++this.#loads;
    const q = this.#search.value.trim();
    const found = await list(`${AGENT}/threads?${new URLSearchParams(q ? { q } : {})}`, pages).catch(toastError);
    if (!found || load !== this.#loads) return;
    this.#pages = pages;
    const section = ([name, threads]) => [
      el("h2", {}, name),
      el(
        "ul",
        {},
        threads.map((thread) => this.#item(thread)),
      ),
    ];
    const nothing = q ? gettext("No chats match.") : gettext("Your chats will appear here.");
    fill(
      this.#list,
      [...Map.groupBy(found.items, period)].flatMap(section),
      found.items.length === 0 && el("p", { class: "help" }, nothing),
      found.more && button("expand_more", gettext("Show more"), () => this.#showMore(found.items.length), "quiet"),
    );
    this.current = this.#current;
  }

  async #showMore(shown) {
    await this.load(this.#pages + 1);
    this.#list.querySelectorAll("li > a")[shown]?.focus();
  }

  #link(threadId, ...content) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.handlers.onOpen(threadId);
    };
    return el("a", { href: threadUrl(threadId), onclick }, ...content);
  }

  #item(thread) {
    const link = this.#link(thread.id, thread.title);
    link.title = thread.title;
    const item = el(
      "li",
      { "data-thread": thread.id },
      link,
      iconButton("edit", gettext("Rename"), () => this.#edit(item, thread)),
      iconButton("delete", gettext("Delete"), () => this.#delete(thread).catch(toastError)),
    );
    return item;
  }

  #edit(item, thread) {
    const link = item.firstChild;
    const input = el("input", { value: thread.title, maxlength: 200, "aria-label": gettext("Chat name") });
    const finish = async () => {
      const title = input.value.trim();
      if (title && title !== thread.title) {
        await request(`${AGENT}/threads/${thread.id}`, "PATCH", { title });
        link.textContent = link.title = thread.title = title;
        this.handlers.onRenamed(thread.id, title);
      }
      input.remove();
    };
    input.addEventListener("blur", () => finish().catch(toastError));
    input.addEventListener("keydown", (event) => {
      if (composing(event) || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Escape") input.value = thread.title;
      link.focus();
    });
    item.append(input);
    input.focus();
    input.select();
  }

  async #delete({ id, title }) {
    const question = format(gettext("Delete “%(title)s”?"), { title });
    if (
      !(await confirmDanger(question, gettext("Its questions and results cannot be brought back."), gettext("Delete")))
    )
      return;
    await request(`${AGENT}/threads/${id}`, "DELETE");
    this.#search.focus();
    this.handlers.onDeleted(id);
    await this.load();
  }
}

function period(thread) {
  const daysAgo = Math.ceil((new Date().setHours(0, 0, 0, 0) - Date.parse(thread.updated_at)) / DAY);
  if (daysAgo <= 0) return gettext("Today");
  if (daysAgo === 1) return gettext("Yesterday");
  return daysAgo <= 7 ? gettext("Previous 7 days") : gettext("Older");
}
