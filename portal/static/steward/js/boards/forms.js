// What the dialogs of boards share.
import { pick } from "../builder/pickers.js";
import { el, fill } from "../lib/dom.js";
import { toastError } from "../lib/toast.js";

export const BOARDS = "/api/v1/boards";

/**
 * A form that is sent once, and that stays open with what was typed if the server refuses it.
 * @template T
 * @param {string} title
 * @param {unknown[]} fields
 * @param {string} verb
 * @param {() => Promise<T>} save
 * @returns {Promise<T | undefined>} undefined if it was closed
 */
export function formDialog(title, fields, verb, save) {
  return pick(title, (choose) => {
    const submit = el("button", { class: "button primary" }, verb);
    const problem = el("p", { class: "errorlist", role: "alert" });
    const onsubmit = async (/** @type {Event} */ event) => {
      event.preventDefault();
      submit.disabled = true; // which also keeps Enter from sending it again
      try {
        choose(await save());
      } catch (error) {
        fill(problem, /** @type {Error} */ (error).message);
        submit.disabled = false;
      }
    };
    return [el("form", { class: "board-form", onsubmit }, ...fields, problem, submit)];
  });
}

/**
 * Make a click handler that ignores clicks until it has finished, and that shows its failure.
 * @param {() => unknown} act
 */
export function oneAtATime(act) {
  let busy = false;
  return async (/** @type {MouseEvent} */ event) => {
    if (busy || event.detail > 1) return;
    busy = true;
    try {
      await act();
    } catch (error) {
      toastError(error);
    } finally {
      busy = false;
    }
  };
}

/**
 * @param {string} value
 * @param {number} maxlength
 */
export function textBox(value, maxlength) {
  return el("input", { value, maxlength, required: true, autofocus: true, autocomplete: "off" });
}
