/** Make an element. Children that are strings stay text; attributes and children that are false or null are left out. */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

/** Replace an element's children, by the same rules. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(present));
  return element;
}

function present(value) {
  return value !== false && value !== null && value !== undefined;
}

/** An icon by its name in Material Symbols. */
export function icon(name) {
  return el("i", { "data-icon": name, "aria-hidden": "true" });
}

export function button(symbol, label, onclick, style = "") {
  return el("button", { type: "button", class: `button ${style}`, onclick }, symbol && icon(symbol), label);
}

export function iconButton(symbol, label, onclick, style = "quiet") {
  const attributes = { type: "button", class: `button square ${style}`, title: label, "aria-label": label, onclick };
  return el("button", attributes, icon(symbol));
}

export function notice(style, symbol, ...content) {
  return el("div", { class: `notice ${style}` }, icon(symbol), el("div", {}, ...content));
}

/** Whether this key belongs to an input method. Safari ends the composition first, and leaves only the key code. */
export function composing(event) {
  return event.isComposing || event.keyCode === 229;
}
