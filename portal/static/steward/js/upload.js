// Sends the form after each change and shows the preview in place, because a page load would forget the chosen file.
const form = /** @type {HTMLFormElement} */ (document.getElementById("upload-form"));
/** @type {Map<string, string>} The types that the user has chosen, by column. */
const types = new Map();
let latest = 0;
let saving = false;

/** @param {string} text */
function refuse(text) {
  const notice = Object.assign(document.createElement("p"), { className: "notice danger", role: "alert" });
  notice.textContent = text;
  form.querySelector("#upload-preview")?.replaceChildren(notice);
}

/** @param {Element} preview */
function show(preview) {
  const focused = document.activeElement?.id;
  form.querySelector("#upload-preview")?.replaceChildren(...preview.children);
  if (focused) document.getElementById(focused)?.focus();
  // The remedy for a problem may be among the options that are folded away.
  if (!types.size && form.querySelector("[data-problem]")) form.querySelector("details")?.setAttribute("open", "");
}

/** @param {boolean} save */
async function send(save) {
  const body = new FormData(form);
  const file = /** @type {File} */ (body.get("file"));
  if (saving || !file.name) return;
  const request = ++latest;
  if (file.size > Number(form.dataset.megabytes) * 2 ** 20) return refuse(form.dataset.tooLarge ?? "");
  for (const [column, type] of types) body.set(`type:${column}`, type);
  if (save) body.set("save", "");
  saving = save;
  form.ariaBusy = "true";
  try {
    const response = await fetch(location.href, { method: "POST", body });
    if (response.redirected) return location.assign(response.url);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const preview = page.getElementById("upload-preview");
    if (!preview) throw new Error(response.statusText);
    if (request === latest) show(preview);
  } catch {
    refuse(form.dataset.failed ?? ""); // a browser will not send a file that was saved again after it was chosen
  } finally {
    if (request === latest) form.ariaBusy = null;
  }
  if (save) saving = false;
}

form?.addEventListener("change", ({ target }) => {
  const field = /** @type {HTMLInputElement} */ (target);
  if (field.dataset.column) types.set(field.dataset.column, field.value);
  else if (["file", "worksheet", "encoding"].includes(field.name)) types.clear();
  send(false);
});
form?.addEventListener("submit", (event) => {
  event.preventDefault();
  send(true);
});
