// A blocking script rather than a module, so that the first paint already has the right colours.
{
  const KEY = "adminTheme"; // where the admin site keeps the same choice
  const root = document.documentElement;
  const systemDark = matchMedia("(prefers-color-scheme: dark)");

  const apply = () => {
    const choice = JSON.parse(localStorage.getItem(KEY)) ?? "auto";
    root.dataset.theme = choice === "dark" || (choice === "auto" && systemDark.matches) ? "dark" : "light";
    for (const button of document.querySelectorAll("[data-set-theme]")) {
      button.ariaPressed = button.dataset.setTheme === choice;
    }
    dispatchEvent(new Event("themechange"));
  };

  addEventListener("click", (event) => {
    const button = event.target.closest("[data-set-theme]");
    if (!button) return;
    localStorage.setItem(KEY, JSON.stringify(button.dataset.setTheme));
    apply();
  });
  addEventListener("DOMContentLoaded", apply);
  addEventListener("storage", apply);
  systemDark.addEventListener("change", apply);
  apply();
}
