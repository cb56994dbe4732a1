// Keeps each element marked `data-live` current, by its id, until the server draws it without the mark.

const INTERVAL = 1500;

async function refresh() {
  const live = document.querySelectorAll("[data-live]");
  if (!live.length) return;
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const element of live) {
      const next = fresh.getElementById(element.id);
      if (!next) return location.reload(); // the login has ended, or the page is another one now
      if (next.textContent !== element.textContent || !next.hasAttribute("data-live")) element.replaceWith(next);
    }
  }
  setTimeout(refresh, INTERVAL);
}

setTimeout(refresh, INTERVAL / 3);
