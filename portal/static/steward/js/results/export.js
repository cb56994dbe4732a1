import { get, send } from "../lib/api.js";
import { button, el, fill, icon } from "../lib/dom.js";
import { format, gettext, ngettext } from "../lib/i18n.js";
import { cancel, follow } from "../lib/jobs.js";
import { toastError } from "../lib/toast.js";

export const EXPORTS = "/api/v1/exports";
export const FORMATS = { csv: "CSV", xlsx: "Excel" };

export function startExport(source, sql, kind, title = "") {
  return send(EXPORTS, "POST", { source, sql, format: kind, name: fileName(title) });
}

/** Download a file that is named after a question. */
export function saveFile(blob, title, extension) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: `${fileName(title) || "steward"}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function fileName(title) {
  const words = title.replace(/[\p{C}\s/\\:*?"<>|.]+/gu, " ").trim();
  return [...words].slice(0, 70).join("").trim();
}

/** A line that follows an export: its progress with Cancel, then its download link or its error. */
export function exportStatus(started) {
  const line = el("div", { class: "export-status" });
  const progress = el("span");
  const stop = button(null, gettext("Cancel"), () => cancel(started.job).catch(toastError), "quiet");

  async function watch() {
    fill(line, progress, stop);
    const job = await follow(started.job, ({ status, done }) =>
      fill(progress, status === "queued" ? gettext("Waiting to start…") : `${rows(done)}…`),
    );
    if (job.status !== "done") return fill(line, job.error || gettext("Cancelled."));
    const { download, caveats } = job === started.job ? started : await get(`${EXPORTS}/${started.id}`);
    if (!download) return fill(line, gettext("This export is no longer available. Export it again."));
    const label = format(gettext("Download %(format)s"), { format: FORMATS[started.format] });
    const link = el("a", { href: download, download: true }, icon("download"), label);
    return fill(
      line,
      el("span", {}, rows(job.done)),
      link,
      caveats.map((caveat) => el("small", { class: "muted" }, caveat)),
    );
  }

  watch().catch((error) => fill(line, error.message));
  return line;
}

function rows(count) {
  return format(ngettext("%(count)s row", "%(count)s rows", count), { count });
}
