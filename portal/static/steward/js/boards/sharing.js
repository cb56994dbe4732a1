// The dialog in which a board's owner chooses its readers, and sees who cannot run which tile.
import { pick } from "../builder/pickers.js";
import { get, send } from "../lib/api.js";
import { copy } from "../lib/clipboard.js";
import { button, composing, el, fill, icon, iconButton, notice } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";
import { BOARDS } from "./forms.js";

/** @import { Board } from "./page.js" */
/**
 * @typedef {{users: string[], groups: string[]}} Audience
 * @typedef {Audience & {readers: {name: string, unreadable: number[]}[]}} Sharing
 */

const KINDS = /** @type {const} */ (["groups", "users"]);
const ICONS = { groups: "group", users: "person" };
const TYPING_PAUSE = 200;

/**
 * Each change is saved at once.
 * @param {Board} board
 * @returns {Promise<Sharing>} as it is when the dialog closes
 */
export async function shareDialog(board) {
  const url = `${BOARDS}/${board.id}/sharing`;
  /** @type {Sharing} */
  let sharing = await get(url);
  let saving = Promise.resolve();
  let timer = 0;
  const label = gettext("Add people or groups");
  const search = el("input", { type: "search", placeholder: label, "aria-label": label, maxlength: 150, autofocus: true });
  const suggestions = el("div", { class: "options" });
  const current = el("div", { class: "readers" });
  const problem = el("p", { class: "errorlist", role: "alert" });

  /** @param {{add?: Partial<Audience>, remove?: Partial<Audience>}} body */
  const change = (body) => {
    saving = saving.then(async () => {
      try {
        sharing = await send(url, "PATCH", body);
        search.value = "";
        search.focus();
        fill(problem);
        draw();
        await suggest();
      } catch (error) {
        fill(problem, /** @type {Error} */ (error).message);
      }
    });
  };

  const suggest = async () => {
    const typed = search.value;
    /** @type {Audience | null} */
    const found = await get(`${BOARDS}/readers?${new URLSearchParams({ q: typed })}`).catch((error) => {
      fill(problem, error.message);
      return null;
    });
    if (!found || typed !== search.value) return;
    const options = KINDS.flatMap((kind) =>
      found[kind]
        .filter((name) => !sharing[kind].includes(name))
        .map((name) => el("button", { type: "button", onclick: () => change({ add: { [kind]: [name] } }) }, icon(ICONS[kind]), name)),
    );
    const hint = gettext("Nothing matches. For someone outside your groups, type the whole name.");
    fill(suggestions, options, typed !== "" && options.length === 0 && el("p", { class: "muted" }, hint));
  };

  const draw = () => {
    const rows = KINDS.flatMap((kind) =>
      sharing[kind].map((name) => {
        const remove = () => change({ remove: { [kind]: [name] } });
        return el("div", { class: "reader" }, icon(ICONS[kind]), el("span", {}, name), iconButton("close", format(gettext("Remove %(name)s"), { name }), remove));
      }),
    );
    const heading = rows.length > 0 ? gettext("Shared with") : gettext("Only you can open it.");
    fill(current, el("p", { class: "help" }, heading), rows, unreadable(board, sharing));
  };

  search.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(suggest, TYPING_PAUSE);
  });
  search.addEventListener("keydown", async (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || composing(event) || !search.value) return;
    clearTimeout(timer);
    await suggest();
    suggestions.querySelector("button")?.click();
  });
  draw();
  suggest();
  const about = gettext("Readers run it under their own permissions. They get your titles and text, and never your rows or a model's text.");
  const link = button("link", gettext("Copy link"), () => copy(`${location.origin}/boards/${board.id}`));
  await pick(format(gettext("Share “%(name)s”"), { name: board.name }), () => [el("p", { class: "help" }, about), search, suggestions, problem, current, link]);
  await saving;
  return sharing;
}

/**
 * @param {Board} board
 * @param {Sharing} sharing
 */
function unreadable({ tiles }, { readers }) {
  const lines = tiles.flatMap(({ id, title }) => {
    const names = readers.filter((reader) => reader.unreadable.includes(id)).map(({ name }) => name);
    const line = gettext("“%(title)s” is hidden from: %(names)s");
    return names.length > 0 ? [el("p", {}, format(line, { title, names: names.join(", ") }))] : [];
  });
  return lines.length > 0 && notice("warning", "lock", lines);
}
