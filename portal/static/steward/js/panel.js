// The side panel, on the admin site too: a dialog around a frame, in which chat/framed.js runs the conversation.
import { contextIn } from "./chat/address.js";
import { Unsent } from "./chat/unsent.js";

const panel = document.getElementById("side-panel");
const toggle = document.getElementById("assistant-toggle");
const expand = document.getElementById("assistant-expand");
const frame = panel.querySelector("iframe");
const narrow = matchMedia("(width < 1280px)");
const shared = new Unsent("shared", panel.dataset.user);

let link = null; // the Ask AI link that was last clicked
let opener = toggle;
let whenLoaded = () => {};

const assistant = () => frame.contentDocument?.defaultView.assistant;

function pageContext() {
  const giver = link?.isConnected ? link : document.querySelector("[data-ask-ai]");
  return giver ? contextIn(giver.search) : { page: document.title.split(/ [·|] /)[0].trim() };
}

function show({ focus, asking = false }) {
  if (narrow.matches) panel.showModal();
  else panel.open = true; // show() would take the focus
  toggle.ariaExpanded = true;
  shared.set("docked", !narrow.matches);
  whenLoaded = () => assistant().show(pageContext(), { focus: focus && panel.open, asking });
  if (assistant()) whenLoaded();
  else frame.contentWindow.location.replace(frame.dataset.src);
}

function close() {
  const hadFocus = panel.contains(document.activeElement);
  panel.close();
  toggle.ariaExpanded = false;
  shared.set("docked", false);
  if (hadFocus) opener.focus();
}

frame.addEventListener("load", () => {
  // A frame that was sent to the login page, or that got no answer, cannot be read.
  if (frame.contentDocument?.URL === "about:blank") return;
  frame.hidden = !assistant();
  panel.querySelector("[role=alert]").hidden = !frame.hidden;
  if (frame.hidden) return;
  assistant().onEscape = close;
  whenLoaded();
});

toggle.addEventListener("click", () => {
  opener = toggle;
  if (panel.open) close();
  else show({ focus: true });
});

addEventListener("click", (event) => {
  const clicked = event.target.closest("[data-ask-ai]");
  if (!clicked || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  opener = link = clicked;
  show({ focus: true, asking: true });
});

// A click on the backdrop is one on the dialog itself, which its content otherwise covers.
panel.addEventListener("click", (event) => event.target === panel && panel.matches(":modal") && close());
panel.addEventListener("cancel", close);
panel.addEventListener("keydown", (event) => event.key === "Escape" && close());
document.getElementById("assistant-close").addEventListener("click", close);
document.getElementById("assistant-new").addEventListener("click", () => assistant()?.startAnew(pageContext()));

expand.addEventListener("click", () => {
  shared.set("context", assistant()?.context);
  close();
});

narrow.addEventListener("change", () => {
  if (!panel.open) return;
  const focus = panel.contains(document.activeElement);
  close();
  // An overlay would cover what the user is doing on the page.
  if (focus || !narrow.matches) show({ focus });
});

// A page such as the editor keeps its link up to date.
new MutationObserver((changes) => {
  if (panel.open && changes.some(({ target }) => target.matches("[data-ask-ai]"))) assistant()?.follow(pageContext());
}).observe(document.body, { subtree: true, attributeFilter: ["href"] });

shared.set("context", null); // the chat page's was about an earlier page
if (shared.get("docked") && !narrow.matches) show({ focus: false });
