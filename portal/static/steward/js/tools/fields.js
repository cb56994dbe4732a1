// One form field for each argument in a tool's JSON Schema.
import { el } from "../lib/dom.js";
import { format, gettext } from "../lib/i18n.js";
import { parseExact } from "../lib/json.js";
import { textOf } from "../results/values.js";
import { argumentLabel } from "./catalog.js";

const LONG_TEXT = /(^|_)(sql|definition|reason|description|note|comment|text|body)$/;

/** Each field is {name, element, read}. `read` gives undefined for one that was left empty. */
export function toolFields({ schema }, given, sources) {
  const resolve = (property) => ({ ...schema.$defs?.[property.$ref?.split("/").at(-1)], ...property });
  return Object.entries(schema.properties).map(([name, declared]) => {
    const property = resolve(declared);
    const required = schema.required?.includes(name) ?? false;
    const { control, parse, hint, extra } =
      name === "source" ? sourcePicker(sources, required) : controlFor(name, property, resolve(property.items ?? {}));
    const fallback = ["string", "number", "boolean"].includes(typeof property.default) && property.default !== "";
    const help = [
      declared.description && el("span", { lang: "en" }, `${declared.description} `),
      hint && `${hint} `,
      fallback && format(gettext("If left empty: %(value)s."), { value: choiceLabel(property.default) }),
    ].filter(Boolean);
    const id = `argument-${name}`;
    Object.assign(control, { id, name, required, value: written(given[name]) });
    if (help.length > 0) control.setAttribute("aria-describedby", `${id}-help`);
    const mark = required && el("span", { class: "required", "aria-hidden": "true" }, " *");
    const element = el(
      "div",
      { class: "field" },
      el("label", { for: id }, argumentLabel(name), mark),
      control,
      extra,
      help.length > 0 && el("p", { id: `${id}-help`, class: "help" }, help),
    );
    return { name, element, read: () => (control.value.trim() ? parse(control.value) : undefined) };
  });
}

function controlFor(name, property, items) {
  const { type, minimum: min, maximum: max } = property;
  const parse = parserOf(property);
  if (property.enum || type === "boolean") return choice(property.enum ?? [true, false]);
  if (type === "integer" || type === "number") {
    return { control: el("input", { type: "number", min, max, step: type === "number" && "any" }), parse };
  }
  if (type === "array") {
    const lines = (text) => text.split("\n").map((line) => line.trim());
    return {
      control: el("textarea", { rows: 2, placeholder: items.enum?.join("\n") }),
      parse: (text) => lines(text).filter(Boolean).map(parserOf(items)),
      hint: gettext("One on each line."),
    };
  }
  if (type === "object") return { control: el("textarea", { rows: 3, class: "code", placeholder: "{}" }), parse };
  if (property.format === "date") return { control: el("input", { type: "date", max: "9999-12-31" }), parse };
  if (!LONG_TEXT.test(name)) return { control: el("input", { autocomplete: "off" }), parse };
  const code = name.endsWith("sql") && { rows: 6, class: "code", spellcheck: "false" };
  return { control: el("textarea", code || { rows: 3 }), parse };
}

// Text that is not JSON goes as it is: the server reads "007" as a number, and says what is wrong with the rest.
function parserOf({ type }) {
  if (!["integer", "number", "boolean", "object"].includes(type)) return String;
  return (text) => {
    try {
      return parseExact(text);
    } catch {
      return text;
    }
  };
}

function choice(values) {
  const options = values.map((value) => el("option", { value: textOf(value) }, choiceLabel(value)));
  return {
    control: el("select", {}, el("option", { value: "" }, gettext("Not set")), options),
    parse: (text) => values.find((value) => textOf(value) === text),
  };
}

function choiceLabel(value) {
  if (typeof value !== "boolean") return textOf(value);
  return value ? gettext("Yes") : gettext("No");
}

// An optional source narrows what the user has. A required one may be what they are asking for, so it can be typed.
function sourcePicker(sources, required) {
  if (!required) return choice(sources);
  const options = sources.map((value) => el("option", { value }));
  const extra = el("datalist", { id: "source-names" }, options);
  return { control: el("input", { list: extra.id, autocomplete: "off" }), parse: (text) => text.trim(), extra };
}

function written(value) {
  return [value ?? []].flat().map(textOf).join("\n");
}
