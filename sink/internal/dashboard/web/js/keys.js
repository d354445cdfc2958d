/**
 * Shortcuts: / goes to the search box, and j and k step through a list.
 * @param {KeyboardEvent} event
 */
export function handleShortcut(event) {
  const typing = event.target instanceof Element && event.target.closest("input, select, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const next = event.key === "/" ? document.getElementById("search") : neighbour({ j: 1, k: -1 }[event.key]);
  if (next instanceof HTMLElement) {
    event.preventDefault();
    next.focus();
  }
}

/** @param {number | undefined} step */
function neighbour(step) {
  if (!step) return undefined;
  const rows = [...document.querySelectorAll(".row-link")];
  return rows[Math.max(0, rows.findIndex((row) => row === document.activeElement) + step)];
}
