import { AGENT, request } from "../lib/api.js";
import { el, iconButton } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { toastError } from "../lib/toast.js";

/** Thumbs up and down. One shows as pressed only once the server has it. */
export function thumbs(turn) {
  const up = iconButton("thumb_up", gettext("Helpful"), () => rate(true));
  const down = iconButton("thumb_down", gettext("Not helpful"), () => rate(false));
  let sending = Promise.resolve(); // one at a time, so that the last click is the one that stays

  function rate(helpful) {
    sending = sending.then(() => turn.helpful !== helpful && send(helpful)).catch(toastError);
  }

  async function send(helpful) {
    await request(`${AGENT}/turns/${turn.turn_id}/feedback`, "POST", { helpful });
    turn.helpful = helpful;
    draw();
  }

  function draw() {
    up.ariaPressed = turn.helpful === true;
    down.ariaPressed = turn.helpful === false;
  }

  draw();
  return el("span", { class: "thumbs", role: "group", "aria-label": gettext("Rate this answer") }, up, down);
}
