import { gettext } from "./i18n.js";
import { parseExact } from "./json.js";

export const AGENT = "/api/v1/ai/agent";

export function loginUrl() {
  return `/login?${new URLSearchParams({ next: top.location.pathname + top.location.search })}`;
}

export function loggedOut() {
  return fetch(`${AGENT}/threads`).then(
    ({ status }) => status === 401,
    () => false,
  );
}

/** Call the REST API with the login cookie. A failure is an Error whose message is fit to show. */
export async function request(url, method = "GET", body = undefined) {
  const headers = {
    "Content-Type": "application/json",
    // The cookie, not the page's own token: logging in again in another tab replaces it.
    "X-CSRFToken": document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1],
  };
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error(gettext("Steward cannot be reached. Check your connection and try again."));
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const message = problem.message ?? gettext("The server could not answer. Try again in a moment.");
  throw Object.assign(new Error(message), { code: problem.code });
}

export async function get(url) {
  return parseExact(await (await request(url)).text());
}

export async function send(url, method, body) {
  return parseExact(await (await request(url, method, body)).text());
}

/** Read a list, up to so many pages of it. */
export async function list(url, pages = Infinity) {
  const items = [];
  for (let read = 0; url && read < pages; read++) {
    const page = await get(url);
    items.push(...page.results);
    // Behind a proxy the server may not know its own scheme and host.
    url = page.next && url.split("?")[0] + new URL(page.next).search;
  }
  return { items, more: Boolean(url) };
}
