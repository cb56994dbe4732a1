import { gettext } from "./i18n.js";
import { toast } from "./toast.js";

export async function copy(text) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // An installation on plain HTTP has no clipboard API.
    const write = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    addEventListener("copy", write, { once: true });
    document.execCommand("copy");
  }
  toast(gettext("Copied"));
}
