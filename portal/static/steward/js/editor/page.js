import { composing, el, fill } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";
import { toastError } from "../lib/toast.js";
import { startExport } from "../results/export.js";
import { Assistant } from "./assistant.js";
import { Runner } from "./running.js";
import { Saving } from "./saving.js";
import { Shelf } from "./shelf.js";
import { Tabs } from "./tabs.js";

const root = document.getElementById("editor");
const part = (name) => root.querySelector(`[data-part="${name}"]`);
const [picker, outcome, question] = ["source", "outcome", "question"].map(part);
const { user } = root.dataset;
const dialects = new Map([...picker.options].map((option) => [option.value, JSON.parse(option.dataset.dialect)]));
let listed; // the source whose tables the shelf shows

const run = () => runner.run(tabs.current);
const save = () => saving.save(tabs.current).catch(toastError);
const keys = { "Mod-Enter": run, "Mod-s": save };
const tabs = new Tabs({ user, dialects, strip: part("tabs"), frame: part("code"), keys, onChange: draw });
const saving = new Saving(tabs, () => shelf.refresh("saved"));
const shelf = new Shelf(part("shelf"), tabs, saving);
const onFix = question && ((tab, query) => assistant.fix(tab, query));
const runner = new Runner({ onChange: draw, onEnd: () => shelf.refresh("history"), onFix });
const assistant = new Assistant(runner, user);

/** Bring the controls and links in line with the current tab. */
function draw() {
  const { source, code, saved, stop, failure, written, outcome: own } = tabs.current;
  const sql = code.query;
  drawSource(source);
  if (outcome.firstChild !== own) fill(outcome, own);
  fill(part("run-label"), code.selected ? gettext("Run selection") : gettext("Run"));
  for (const control of root.querySelectorAll("[data-needs]")) {
    const { needs } = control.dataset;
    control.disabled = (needs.includes("sql") && !sql) || (needs.includes("idle") && Boolean(stop));
  }
  if (written) written.undo.hidden = code.text !== written.text; // it would take later edits with it
  part("save-as").hidden = !saved;
  part("mart").hash = new URLSearchParams({ source, sql });

  const failed = failure?.source === source && code.text.includes(failure.sql) && failure;
  const context = { page: "sql-editor", catalog: source, sql: failed ? failed.sql : sql };
  if (failed) context.error = failed.told;
  root.querySelector("[data-ask-ai]").search = new URLSearchParams(context);
}

// A tab keeps a source that is not the user's, so that its SQL is never run on another one unnoticed.
function drawSource(source) {
  if (source === listed) return;
  listed = source;
  picker.querySelector(":disabled")?.remove();
  if (!dialects.has(source)) {
    picker.append(
      el("option", { value: source, disabled: true }, format(gettext("%(source)s (not available)"), { source })),
    );
  }
  picker.value = source;
  shelf.refresh("tables");
}

/** Open what the address names, without running it, and take it out of the address so that a reload does not again. */
function openLink() {
  const given = new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : location.search);
  const source = given.get("source") || undefined;
  if (given.has("saved")) saving.open(given.get("saved")).catch(toastError);
  else if (source || given.has("sql")) tabs.open({ source, sql: given.get("sql") ?? "" });
  history.replaceState(null, "", location.pathname);
}

function ask(how) {
  if (question.value.trim()) assistant[how](tabs.current, question.value);
  else question.focus();
}

picker.addEventListener("change", () => tabs.update(tabs.current, { source: picker.value }));
part("run").addEventListener("click", run);
part("save").addEventListener("click", save);
part("save-as").addEventListener("click", () => saving.saveAs(tabs.current));
for (const control of root.querySelectorAll("[data-format]")) {
  control.addEventListener("click", () => {
    const { source, code, saved } = tabs.current;
    startExport(source, code.query, control.dataset.format, saved?.name).then(() => shelf.show("exports"), toastError);
  });
}
if (question) {
  part("write").addEventListener("click", () => ask("write"));
  part("change").addEventListener("click", () => ask("change"));
  question.addEventListener("keydown", (event) => event.key === "Enter" && !composing(event) && ask("write"));
}
addEventListener("hashchange", openLink);

tabs.restore();
openLink();
tabs.current.code.view.focus();
