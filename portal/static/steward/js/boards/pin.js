// The buttons that pin an answer or a query to a board, and that share it by itself.
import { field } from "../builder/pickers.js";
import * as queries from "../builder/query.js";
import { get, list, request, send } from "../lib/api.js";
import { button, el, icon } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";
import { toast } from "../lib/toast.js";
import { BOARDS, formDialog, oneAtATime, textBox } from "./forms.js";
import { shareDialog } from "./sharing.js";

/** @import { Board } from "./page.js" */
/** @typedef {{title: string, contents: object, about: string}} Draft `contents` are the rest of a new tile's body */

export const NAME_CHARS = 120;
export const TITLE_CHARS = 200;

/**
 * @param {{id: string}} result
 * @returns {HTMLElement[]} for the actions of its card
 */
export function answerActions(result) {
  const opener = el("a", { class: "button quiet", target: "_top", hidden: true });
  const pin = async () => {
    const board = await pinDialog(await answerDraft(result.id));
    if (!board) return;
    Object.assign(opener, { href: `/boards/${board.id}`, hidden: false });
    opener.replaceChildren(icon("dashboard"), gettext("Open the board"));
  };
  return [
    opener,
    button("keep", gettext("Pin"), oneAtATime(pin), "quiet"),
    button("share", gettext("Share"), oneAtATime(async () => share(await answerDraft(result.id))), "quiet"),
  ];
}

/**
 * @param {string} id
 * @returns {Promise<Draft>}
 */
async function answerDraft(id) {
  const { title, refines, query } = await get(`${BOARDS}/answers/${id}`);
  // "By region" makes no title, so a follow-up is called after its query.
  const caption = refines && query && queries.caption(await queries.read(query));
  return { title: [...(caption || title)].slice(0, TITLE_CHARS).join(""), contents: { result_id: id }, about: about(query) };
}

/**
 * @param {{name: string, source: string, sql: string}} query
 * @returns {Draft}
 */
export function savedQueryDraft({ name, source, sql }) {
  return { title: name, contents: { source, sql }, about: about(null) };
}

/** @param {queries.Query | null} query */
function about(query) {
  if (!query) return gettext("The tile runs this SQL as it is written. A board's filters do not apply to it.");
  const period = queries.datesText(query);
  if (query.period) return format(gettext("Its period moves with time: %(period)s."), { period });
  return period && format(gettext("Its dates stay as they are: %(period)s."), { period });
}

/**
 * @param {Draft} draft
 * @returns {Promise<Board | undefined>}
 */
export async function pinDialog(draft) {
  /** @type {Board[]} */
  const boards = (await list(`${BOARDS}?page_size=500`)).items.filter(({ mine, kind }) => mine && kind === "board");
  const title = textBox(draft.title, TITLE_CHARS);
  const name = textBox("", NAME_CHARS);
  const option = (/** @type {Board} */ { id, name }) => el("option", { value: id }, name);
  const choice = el("select", {}, boards.map(option), el("option", { value: "" }, gettext("A new board")));
  const naming = field(gettext("Name of the new board"), name);
  const follow = () => (naming.hidden = name.disabled = choice.value !== "");
  choice.addEventListener("change", follow);
  follow();
  title.autofocus = boards.length > 0;
  const save = async () => {
    if (!choice.value) {
      // From here on it is the chosen one, so that trying again does not make another.
      boards.push(await send(BOARDS, "POST", { name: name.value }));
      choice.prepend(option(boards[boards.length - 1]));
      choice.selectedIndex = 0;
      follow();
    }
    await send(`${BOARDS}/${choice.value}/tiles`, "POST", { ...draft.contents, title: title.value });
    return boards.find(({ id }) => String(id) === choice.value);
  };
  const fields = [field(gettext("Title"), title), field(gettext("Board"), choice), naming, el("p", { class: "help" }, draft.about)];
  const board = await formDialog(gettext("Pin to a board"), fields, gettext("Pin"), save);
  if (!board) return undefined;
  toast(format(gettext("Pinned to “%(name)s”."), { name: board.name }), 3000);
  new BroadcastChannel("boards").postMessage(board.id); // its page may be around this side panel
  return board;
}

/**
 * It is shared as a board of one tile, which is not kept if it gets no readers.
 * @param {Draft} draft
 */
export async function share({ title, contents }) {
  /** @type {Board} */
  const board = await send(`${BOARDS}/answers`, "POST", { ...contents, title });
  await shareDialog(board);
  const { users, groups } = await get(`${BOARDS}/${board.id}/sharing`); // another tab may have added some
  if (users.length + groups.length === 0) await request(`${BOARDS}/${board.id}`, "DELETE");
}
