// The list of boards.
import { field } from "../builder/pickers.js";
import { send } from "../lib/api.js";
import { gettext } from "../lib/i18n.js";
import { BOARDS, formDialog, oneAtATime, textBox } from "./forms.js";
import { NAME_CHARS } from "./pin.js";

async function create() {
  const name = textBox("", NAME_CHARS);
  const save = () => send(BOARDS, "POST", { name: name.value });
  const board = await formDialog(gettext("New board"), [field(gettext("Name"), name)], gettext("Create"), save);
  if (board) location.assign(`/boards/${board.id}`);
}

document.getElementById("new-board")?.addEventListener("click", oneAtATime(create));
