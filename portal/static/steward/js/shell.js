// What every page does: the sidebar as a drawer, copy buttons, and forms that ask first.
import { copy } from "./lib/clipboard.js";
import { confirmDanger } from "./lib/dialog.js";

const menu = document.getElementById("menu");

function setDrawer(open) {
  if (menu.ariaExpanded === String(open)) return;
  menu.ariaExpanded = open;
  document.querySelector(".page").inert = open;
  (open ? document.querySelector(".sidebar a") : menu).focus();
}

if (menu) {
  menu.addEventListener("click", () => setDrawer(true));
  matchMedia("(width < 860px)").addEventListener("change", () => setDrawer(false));
  addEventListener("click", (event) => event.target.closest(".scrim, .sidebar a") && setDrawer(false), true);
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.target.closest("dialog, input")) setDrawer(false);
  });
}

// The sidebar's data tools stay as this browser last left them, unless the page is one of them.
const tools = /** @type {HTMLDetailsElement | null} */ (document.getElementById("data-tools"));
if (tools) {
  const chosen = localStorage.getItem("steward.dataTools");
  if (chosen && !tools.querySelector("[aria-current]")) tools.open = chosen === "open";
  tools.firstElementChild.addEventListener("click", () => {
    localStorage.setItem("steward.dataTools", tools.open ? "closed" : "open"); // the click has yet to toggle it
  });
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", () => copy(document.getElementById(button.dataset.copy).textContent));
}

// On the document, because live.js replaces forms.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.confirm) return;
  event.preventDefault();
  if (await confirmDanger(form.dataset.confirm, form.dataset.consequence, event.submitter.textContent)) form.submit();
});

// The computer may be shared, so whoever has just logged out leaves no drafts behind.
const left = document.cookie.match(/(?:^|; )steward_left=(\d+)/)?.[1];
if (left) {
  for (const storage of [localStorage, sessionStorage]) {
    for (const key of Object.keys(storage)) if (key.startsWith(`steward.${left}.`)) storage.removeItem(key);
  }
  document.cookie = "steward_left=; path=/; max-age=0";
}

document.querySelector("[aria-invalid]")?.focus();

// Reloading the answer to a form must not send the form again, and so make a second token.
if (document.getElementById("secret")) history.replaceState(null, "", location.href);
