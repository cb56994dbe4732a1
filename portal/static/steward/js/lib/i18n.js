// Django's catalogue (the "translations" URL) has loaded before any module runs.
export const { gettext, ngettext } = window.django;
export const language = document.documentElement.lang;

/** Fill the %(name)s placeholders of a translated message. */
export function format(message, values) {
  return message.replace(/%\((\w+)\)s/g, (_, name) => values[name].toLocaleString(language));
}
