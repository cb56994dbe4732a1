import { el } from "./dom.js";

/** A short message that goes away by itself. */
export function toast(text, milliseconds = 2000) {
  const message = el("p", {}, text);
  document.getElementById("toasts").replaceChildren(message);
  setTimeout(() => message.remove(), milliseconds);
}

export function toastError(error) {
  toast(error.message, 7000);
}
