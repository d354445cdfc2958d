// Draws the page that the URL names, whenever the URL or the data changes.

import { clusterPage } from "./clusterpage.js";
import { clustersPage } from "./clusterspage.js";
import { byId, h, render, visible } from "./dom.js";
import { topBar, warnings } from "./frame.js";
import { handleShortcut } from "./keys.js";
import { mutesPage } from "./mutespage.js";
import { backTo, pageHead } from "./parts.js";
import { problemPage } from "./problempage.js";
import { problemsPage } from "./problemspage.js";
import { currentRoute, href } from "./route.js";
import { sinksPage } from "./sinkspage.js";
import { changes, loadDetail, refresh, state } from "./store.js";
import { restoreTheme } from "./theme.js";

/** @type {Map<string, {hash: string, scroll: number}>} where each page was left, for Back */
const leftAt = new Map();
let shown = { path: pathOf(currentRoute()), hash: location.hash };

/** @param {Route} route */
function pathOf({ page, item }) {
  return href(page, item);
}

/**
 * @param {Fleet} fleet
 * @param {Route} route
 */
function content(fleet, route) {
  const { page, item } = route;
  if (page === "problems") return item ? problemPage(fleet, route, state.detail) : problemsPage(fleet, route);
  if (page === "clusters") return item ? clusterPage(fleet, route) : clustersPage(fleet, route);
  if (page === "mutes" && fleet.server) return mutesPage(fleet);
  if (page === "sinks" && fleet.server) return sinksPage(fleet);
  return [backTo("problems"), pageHead("No such page", "The link may be cut short, or from another release.")];
}

function draw() {
  const { fleet, failure } = state;
  const route = currentRoute();
  render(byId("app"), [
    topBar(fleet, route, failure),
    h("main", { id: "main", class: Boolean(failure) && "stale" },
      warnings(fleet, route, failure),
      h("div.page", { key: pathOf(route) }, fleet ? content(fleet, route) : !failure && h("p.loading", {}, "Loading…")),
    ),
  ]);
  document.title = visible([document.querySelector("h1")?.textContent, "auditsift"].filter(Boolean).join(" · "));
}

function navigate() {
  const before = shown;
  shown = { path: pathOf(currentRoute()), hash: location.hash };
  leftAt.set(before.path, { hash: before.hash, scroll: scrollY });
  draw();
  loadDetail();
  if (shown.path === before.path) return;
  const earlier = leftAt.get(shown.path);
  document.querySelector("dialog")?.close();
  document.querySelector("h1")?.focus({ preventScroll: true });
  scrollTo(0, earlier?.hash === shown.hash ? earlier.scroll : 0);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
addEventListener("keydown", handleShortcut);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
changes.addEventListener("change", draw);
restoreTheme();
draw();
refresh();
