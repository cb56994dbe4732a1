import { AGENT, request } from "../lib/api.js";
import { button, el, fill, icon, iconButton } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";
import { toast, toastError } from "../lib/toast.js";

const PRAISE = { correct: gettext("Correct"), clear: gettext("Easy to follow") };
const COMPLAINTS = {
  wrong_figures: gettext("Wrong figures"),
  misunderstood: gettext("Misread my question"),
  wrong_data: gettext("Wrong table or filter"),
  incomplete: gettext("Incomplete"),
  slow: gettext("Too slow"),
};

export function inboxNotice() {
  return el("p", { class: "help" }, gettext("Stewards may read this question, so that it can be answered next time."));
}

/** Thumbs, "propose as example" and the trace. Their forms open in `place`. A thumb is pressed once the server has it. */
export function feedbackButtons(turn, place) {
  const url = `${AGENT}/turns/${turn.turn_id}`;
  const up = iconButton("thumb_up", gettext("Helpful"), () => rate(true));
  const down = iconButton("thumb_down", gettext("Not helpful"), () => rate(false));
  const result = turn.status === "done" && turn.results.findLast(({ sql }) => sql);
  const propose = result && iconButton("school", gettext("Propose as example"), openProposal);
  const traced = gettext("How this was answered");
  const link = { href: `/traces/${turn.turn_id}`, target: "_blank", title: traced, "aria-label": traced };
  let sending = Promise.resolve(); // one at a time, so that the last click is the one that stays

  function rate(helpful) {
    sending = sending.then(() => send(helpful)).catch(toastError);
  }

  async function send(helpful) {
    if (turn.helpful !== helpful) await request(`${url}/feedback`, "POST", { helpful });
    turn.helpful = helpful;
    draw();
    openReasons(helpful);
  }

  function openReasons(helpful) {
    let reason = "";
    const choices = Object.entries(helpful ? PRAISE : COMPLAINTS).map(([value, label]) =>
      el("button", { type: "button", class: "button", "aria-pressed": "false", value, onclick: choose }, label),
    );
    const comment = el("textarea", { rows: 2, maxlength: 1000 });
    const told = gettext("Stewards may read this question, its SQL and your comment, but not the answer or its rows.");

    function choose({ currentTarget: { value } }) {
      reason = reason === value ? "" : value;
      for (const choice of choices) choice.ariaPressed = choice.value === reason;
    }

    open(helpful ? up : down, gettext("Send feedback"), gettext("Thank you. Your feedback is saved."), {
      fields: [
        el("div", { role: "group", "aria-label": gettext("Reason") }, choices),
        field(gettext("Comment (optional)"), comment),
        !helpful && el("p", { class: "help" }, told),
      ],
      submit: () => request(`${url}/feedback`, "POST", { helpful, reason, comment: comment.value }),
    });
  }

  function openProposal() {
    const question = el("input", { required: true, maxlength: 500, value: turn.message });
    const note = el("textarea", { rows: 2, maxlength: 1000 });
    const told = gettext("A steward reviews the question and this SQL. Once approved, they guide others' answers too.");
    open(propose, gettext("Send to review"), gettext("Sent to review. You can follow it under your requests."), {
      fields: [
        field(gettext("The question, complete without the rest of this chat"), question),
        el("pre", {}, result.sql),
        field(gettext("What to learn from it (optional)"), note),
        el("p", { class: "help" }, told),
      ],
      submit: () =>
        request(`${url}/example`, "POST", { question: question.value, note: note.value, result_id: result.id }),
    });
    question.focus();
  }

  /** A refusal shows in the form, which keeps what was typed. */
  function open(opener, verb, thanks, { fields, submit }) {
    const refusal = el("p", { role: "alert" });
    const go = el("button", { class: "button primary" }, verb);

    function close() {
      fill(place);
      opener.focus();
    }

    async function onsubmit(event) {
      event.preventDefault();
      go.disabled = true;
      try {
        await submit();
        close();
        toast(thanks, 4000);
      } catch (error) {
        refusal.textContent = error.message;
        place.scrollIntoView({ block: "nearest" });
      }
      go.disabled = false;
    }

    const buttons = el("div", {}, go, button(null, gettext("Not now"), close, "quiet"));
    fill(place, el("form", { "aria-label": verb, onsubmit }, fields, refusal, buttons));
    place.scrollIntoView({ block: "nearest" });
  }

  function draw() {
    up.ariaPressed = turn.helpful === true;
    down.ariaPressed = turn.helpful === false;
  }

  draw();
  const trace = el("a", { class: "button square quiet", ...link }, icon("account_tree"));
  return el("span", { class: "thumbs", role: "group", "aria-label": gettext("Rate this answer") }, up, down, propose, trace);
}

function field(label, control) {
  return el("label", { class: "field" }, label, control);
}
