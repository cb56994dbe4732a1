// A board's page: loads its layout, runs its tiles, and has the actions on the board as a whole.
import { field, pickOne } from "../builder/pickers.js";
import { get, request, send } from "../lib/api.js";
import { confirmDanger } from "../lib/dialog.js";
import { el, fill, icon, notice } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";
import { parseExact } from "../lib/json.js";
import { toast, toastError } from "../lib/toast.js";
import { Filters } from "./filters.js";
import { BOARDS, formDialog, oneAtATime, textBox } from "./forms.js";
import { Grid } from "./grid.js";
import { NAME_CHARS } from "./pin.js";
import { shareDialog } from "./sharing.js";
import { textArea, TileView } from "./tile.js";

/**
 * @typedef {{id: number, name: string, kind: string, owner: string, mine: boolean, official_by: string | null,
 *   can_mark_official: boolean, dates: import("../builder/query.js").Dates, filters: string[] | null,
 *   tiles: import("./tile.js").Tile[]}} Board
 */

const part = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const url = `${BOARDS}/${part("board").dataset.boardId}`;
const mine = "mine" in part("board").dataset;
/** @type {Board} */
let board;
/** @type {Map<number, TileView>} */
let views = new Map();
/** @type {WeakMap<TileView, object>} the run whose outcome each tile waits for */
const awaited = new WeakMap();
let arranging = Promise.resolve();

const grid = new Grid(part("tiles"), mine ? arrange : null);
const filters = new Filters(part("filters"), {
  board: () => board,
  outcomes: () => [...views.values()].flatMap(({ outcome }) => outcome ?? []),
  onChange: runAll,
  onSave: async (selection) => draw(await send(url, "PATCH", { selection })),
});

/**
 * One after another, so that the last move is the one that stays.
 * @param {import("./grid.js").Place[]} tiles
 */
function arrange(tiles) {
  arranging = arranging.then(() => request(`${url}/layout`, "POST", { tiles }).then(() => {}, toastError));
}

async function reload() {
  await arranging;
  draw(await get(url));
}

/**
 * Tiles that are on the page already keep their results, and new ones are run.
 * @param {Board} latest
 */
function draw(latest) {
  const layout = (/** @type {Board | undefined} */ of) => JSON.stringify(of?.tiles.map(({ id, x, y, width, height }) => [id, x, y, width, height]));
  const moved = layout(latest) !== layout(board);
  const known = views;
  board = latest;
  const page = { url, mine, onRun: (/** @type {TileView} */ view) => run([view]), onEdit: reload, onKey };
  views = new Map(board.tiles.map((tile) => [tile.id, known.get(tile.id) ?? new TileView(tile, page)]));
  for (const tile of board.tiles) views.get(tile.id)?.update(tile);
  if (moved) grid.show([...views.values()].map(({ element, tile }) => ({ element, place: tile })));
  part("heading").textContent = board.name;
  document.title = `${board.name} · Steward`;
  const official = board.official_by && format(gettext("Official, marked by %(name)s"), { name: board.official_by });
  fill(part("official"), official && el("span", { class: "badge good" }, icon("verified"), official));
  part("empty").hidden = board.tiles.length > 0;
  part("filters").hidden = board.tiles.length === 0;
  part("more").hidden = false;
  drawFilters();
  run([...views.values()].filter(({ tile }) => !known.has(tile.id)));
}

/**
 * @param {HTMLElement} element
 * @param {KeyboardEvent} event
 */
function onKey(element, event) {
  part("announcer").textContent = grid.press(element, event);
}

/** The side panel reads its context from the Ask AI link. */
function drawFilters() {
  filters.draw();
  const context = { page: "board", board: board.name, board_id: String(board.id), ...filters.context };
  const link = /** @type {HTMLAnchorElement} */ (document.querySelector("[data-ask-ai]"));
  link.search = String(new URLSearchParams(Object.entries(context).filter(([, value]) => value)));
}

function runAll() {
  drawFilters();
  return run([...views.values()]);
}

/**
 * One request, which counts once towards the rate limit, and brings each tile as soon as it is ready.
 * @param {TileView[]} wanted
 */
async function run(wanted) {
  const asking = wanted.filter(({ tile }) => !tile.text);
  if (asking.length === 0) return;
  const parameters = filters.chosen;
  if (asking.length === 1) parameters.set("tile", String(asking[0].tile.id));
  for (const view of asking) {
    awaited.set(view, parameters);
    view.wait();
  }
  const deliver = (/** @type {import("./tile.js").Outcome} */ outcome) => {
    const view = views.get(outcome.id);
    if (view && awaited.get(view) === parameters && awaited.delete(view)) view.show(outcome);
  };
  let error = { message: gettext("The server could not answer. Try again in a moment.") };
  try {
    for await (const line of lines(await request(`${url}/results/stream?${parameters}`))) deliver(parseExact(line));
  } catch (failure) {
    if (failure instanceof Error && "code" in failure) error = failure;
  }
  for (const { tile } of asking) deliver({ id: tile.id, error });
  await filters.label();
}

/** @param {Response} response */
async function* lines(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const whole = (rest + chunk.value).split("\n");
    rest = whole.pop() ?? "";
    yield* whole;
  }
}

async function addText() {
  const text = textArea("");
  const save = () => send(`${url}/tiles`, "POST", { text: text.value });
  const tile = await formDialog(gettext("Add text"), [field(gettext("Text, in Markdown"), text)], gettext("Add"), save);
  if (!tile) return;
  await reload();
  views.get(tile.id)?.element.scrollIntoView({ block: "nearest" });
}

async function rename() {
  const name = textBox(board.name, NAME_CHARS);
  const title = board.kind === "board" ? gettext("Rename") : gettext("Make it a board");
  const saved = await formDialog(title, [field(gettext("Name"), name)], gettext("Save"), () => send(url, "PATCH", { name: name.value }));
  if (saved && saved.kind !== board.kind) location.reload();
  else if (saved) draw(saved);
}

async function remove() {
  const question = format(gettext("Delete “%(name)s”?"), { name: board.name });
  if (!(await confirmDanger(question, gettext("Its readers lose it too. This cannot be undone."), gettext("Delete")))) return;
  await request(url, "DELETE");
  location.assign("/boards");
}

async function markOfficial() {
  draw(await send(`${url}/official`, "POST", { official: !board.official_by }));
  toast(board.official_by ? gettext("The board is official.") : gettext("The board is no longer official."));
}

async function more() {
  const marking = board.official_by ? gettext("Remove the official mark") : gettext("Mark as official");
  const actions = [
    { name: "print", label: gettext("Print"), act: () => print() },
    board.can_mark_official && { name: "official", label: marking, act: markOfficial },
    mine && { name: "rename", label: board.kind === "board" ? gettext("Rename") : gettext("Make it a board"), act: rename },
    mine && { name: "delete", label: gettext("Delete"), act: remove },
  ];
  await (await pickOne(board.name, actions.filter((each) => !!each)))?.act();
}

const refresh = () => reload().then(runAll);
const share = () => reload().then(() => shareDialog(board));
for (const [id, act] of Object.entries({ refresh, share, more, "add-text": addText })) {
  document.getElementById(id)?.addEventListener("click", oneAtATime(act));
}

// Tiles are pinned from the side panel and from other tabs. A look that fails is followed by the next.
const lookAgain = () => void (board && !document.hidden && !document.querySelector("dialog:modal") && reload().catch(() => {}));
document.addEventListener("visibilitychange", lookAgain);
new BroadcastChannel("boards").addEventListener("message", lookAgain);
reload().catch((error) => fill(part("tiles"), notice("danger", "error", error.message)));
