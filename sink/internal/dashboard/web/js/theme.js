// The system's theme applies until the reader picks the other. Storage can be
// forbidden, as it often is for a file; a choice then lasts as long as the page.

const storageKey = "auditsift-theme";
const root = document.documentElement;

export function restoreTheme() {
  try {
    root.dataset.theme = localStorage.getItem(storageKey) ?? "";
  } catch {
    root.dataset.theme = "";
  }
}

export function toggleTheme() {
  const [system, other] = matchMedia("(prefers-color-scheme: dark)").matches ? ["dark", "light"] : ["light", "dark"];
  root.dataset.theme = (root.dataset.theme || system) === system ? other : "";
  try {
    localStorage.setItem(storageKey, root.dataset.theme);
  } catch {
    // The choice still holds for this page.
  }
}
