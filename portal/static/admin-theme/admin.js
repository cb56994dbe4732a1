"use strict";

document.addEventListener("click", (event) => {
  const { confirm: question, copy, copied } = event.target.dataset;
  if (question && !window.confirm(question)) event.preventDefault();
  if (copy) {
    const input = document.getElementById(copy);
    input.select();
    // Browsers offer the clipboard only on HTTPS and loopback. Elsewhere the text is left selected.
    navigator.clipboard?.writeText(input.value).then(() => (event.target.textContent = copied));
  }
});

document.addEventListener("click", async (event) => {
  const button = event.target.closest("#definition-preview > header button");
  if (!button) return;
  event.preventDefault();
  const section = button.closest("section");
  const output = section.querySelector("[aria-live]");
  button.disabled = true;
  try {
    const response = await fetch(section.dataset.url, { method: "POST", body: new FormData(button.form) });
    if (!response.ok || response.redirected) throw new Error(response.statusText);
    output.replaceChildren(...new DOMParser().parseFromString(await response.text(), "text/html").body.children);
    section.scrollIntoView({ behavior: "smooth" });
  } catch {
    output.textContent = section.dataset.failed;
  }
  button.disabled = false;
});

document.addEventListener("DOMContentLoaded", () => {
  const $ = window.django?.jQuery;
  if (!$) return;

  // An autocomplete offers only what belongs to the field that narrows it, such as the chosen table's columns.
  for (const select of document.querySelectorAll("[data-narrowed-by]")) {
    const name = select.dataset.narrowedBy;
    const owner = select.form.elements[name];
    $.ajaxPrefilter((request) => {
      if (new URLSearchParams(request.data).get("field_name") === select.name) {
        request.data += `&${new URLSearchParams({ [name]: owner.value })}`;
      }
    });
    let chosen = owner.value;
    $(owner).on("change", () => {
      if (chosen && chosen !== owner.value) $(select).val(null).trigger("change");
      chosen = owner.value;
    });
  }

  const columns = document.getElementById("column-choices");
  if (columns) {
    const table = document.getElementById("id_table");
    const { extent } = table.form.elements;
    let shown = table.value;
    // Only a click widens a grant to the whole source. An emptied table does not.
    $("[name=extent][value=source]").on("change", () => $(table).val(null).trigger("change"));
    $(table).on("change", async () => {
      if (extent && table.value) extent.value = "table";
      if (table.value === shown) return;
      const wanted = (shown = table.value);
      const response = await fetch(`${columns.dataset.url}?${new URLSearchParams({ table: wanted })}`);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (wanted === shown) columns.replaceChildren(...page.getElementById(columns.id).children);
    });
  }
});
