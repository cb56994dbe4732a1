// A proposal is accepted if its name is sent, and a disabled field is not.
for (const section of document.querySelectorAll("#proposals section, #holds section")) {
  const all = section.querySelector("[data-tick-all]");
  const ticks = [...section.querySelectorAll("[data-tick]")];
  const show = () => {
    for (const tick of ticks) if (!tick.name) tick.nextElementSibling.disabled = !tick.checked;
    all.checked = ticks.every((tick) => tick.checked);
    all.indeterminate = !all.checked && ticks.some((tick) => tick.checked);
  };
  section.addEventListener("change", ({ target }) => {
    if (target === all) for (const tick of ticks) tick.checked = all.checked;
    show();
  });
  // Going back restores the ticks after this script has run.
  window.addEventListener("pageshow", show);
  show();
}

// The preview arrives without leaving the page, so that the file is still chosen for the import.
const form = document.getElementById("manifest");
let latest = 0;
form?.elements.manifest.addEventListener("change", async () => {
  const preview = document.getElementById("preview");
  const turn = ++latest;
  preview.replaceChildren();
  form.ariaBusy = "true";
  const answer = await fetch(location.href, { method: "POST", body: new FormData(form) })
    .then((response) => response.text())
    .then((text) => new DOMParser().parseFromString(text, "text/html").getElementById("preview"), () => null);
  if (turn !== latest) return;
  form.ariaBusy = "false";
  if (answer?.querySelector("div")) return preview.replaceChildren(...answer.children);
  const note = Object.assign(document.createElement("p"), { className: "steward-note steward-warning" });
  note.textContent = answer?.querySelector("[data-message]")?.content.textContent ?? form.dataset.failed;
  preview.replaceChildren(note);
});
