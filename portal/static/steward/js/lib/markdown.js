// A model's text may repeat whatever a database cell says, so it gets no HTML, no images and only plain web links.
import cjkFriendly from "../../vendor/markdown-it-cjk-friendly.js";
import MarkdownIt from "../../vendor/markdown-it.js";

// Without the plugin, **12%**입니다 keeps its asterisks: CommonMark wants a space where Korean has a particle.
const markdown = new MarkdownIt({ html: false, breaks: true }).use(cjkFriendly);
markdown.validateLink = (url) => /^(https?:\/\/|mailto:|\/)/i.test(url);

const { rules } = markdown.renderer;
rules.image = (tokens, at) => markdown.utils.escapeHtml(tokens[at].content);
rules.link_open = (tokens, at) => {
  const href = markdown.utils.escapeHtml(tokens[at].attrGet("href"));
  return `<a href="${href}" title="${href}" target="_blank" rel="noopener noreferrer">`;
};
// A class in place of the library's style attribute, which a content security policy would block.
rules.th_open = rules.td_open = (tokens, at) => {
  const alignment = tokens[at].attrGet("style")?.replace("text-align:", "") ?? "left";
  return `<${tokens[at].tag} class="${alignment}">`;
};

export function renderMarkdown(element, text) {
  element.innerHTML = markdown.render(text);
  return element;
}
