// What stands around every page: the top bar, and the warnings that concern them all.

import { byId, h } from "./dom.js";
import { openProblems } from "./fleet.js";
import { icon } from "./icons.js";
import { button, notice } from "./parts.js";
import { href } from "./route.js";
import { refresh } from "./store.js";
import { toggleTheme } from "./theme.js";
import { capital, count, moment, number, sentence } from "./words.js";

/**
 * @param {Fleet | undefined} fleet
 * @param {Route} route
 * @param {string | undefined} failure
 */
export function topBar(fleet, route, failure) {
  const link = (/** @type {string} */ page, /** @type {number | undefined} */ total) =>
    h("a", { href: href(page), "aria-current": route.page === page && "page" }, capital(page), total ? h("span.total", {}, number(total)) : undefined);
  return h("header.top", {},
    h("button.button.skip", { type: "button", click: () => byId("main").querySelector("h1")?.focus() }, "Skip to the content"),
    h("a.brand", { href: href("problems") }, h("span.logo", {}, icon("logo")), "auditsift"),
    h("nav", { "aria-label": "Pages" },
      link("problems", fleet && openProblems(fleet).length),
      link("clusters", fleet?.clusters.length),
      !fleet?.scan && [link("mutes", fleet?.server?.mutes.length), link("sinks", undefined)],
    ),
    connection(fleet, failure),
    h("button.button.theme", { type: "button", click: toggleTheme, "aria-label": "Switch between light and dark", title: "Light or dark" }, icon("theme")),
  );
}

/**
 * @param {Fleet | undefined} fleet
 * @param {string | undefined} failure
 */
function connection(fleet, failure) {
  if (failure) return h("span.connection.critical", {}, "Offline");
  if (!fleet?.server) return h("span.connection.plain", {}, fleet ? "Scan report" : "Connecting");
  return fleet.server.unready ? h("span.connection.warning", {}, "Stale") : h("span.connection.clear", {}, `Live · ${moment(fleet.server.now).slice(11)}`);
}

/**
 * @param {Fleet | undefined} fleet
 * @param {Route} route
 * @param {string | undefined} failure
 */
export function warnings(fleet, route, failure) {
  const { sinks = [], hold, unready, now } = fleet?.server ?? {};
  const review = (/** @type {string} */ filing) => h("a.button", { href: href("problems", "", { filing, show: "all" }) }, "Review");
  const waiting = (/** @type {string} */ state) => fleet?.problems.filter(({ deliveries }) => deliveries.some((delivery) => delivery.state === state)).length ?? 0;
  const [held, queued] = [waiting("held"), waiting("queued")];
  const staleness = now ? ` This is the fleet as of ${moment(now)}.` : "";
  // A problem's own page says where that problem stands.
  const overall = !route.item;
  return h("div.notices", {},
    failure && notice("critical", "silent", "Connection lost.", `${sentence(failure)}${staleness} Retrying.`, button("Retry now", refresh)),
    !failure && unready && notice("warning", "warning", "The server is not ready, so this may be out of date.", sentence(unready)),
    sinks.map(({ name, error, remedy }) =>
      remedy && notice("critical", "critical", `The sink ${name} is refusing deliveries.`, [sentence(remedy), error && h("p.hint", {}, sentence(error))])),
    overall && hold && notice("accent", "hold", "Hold mode.", `Nothing is filed until someone asks. ${count(held, "problem")} held.`, held > 0 && review("held")),
    overall && queued > 0 && notice("accent", "clock", "The hourly cap on new tickets is reached.", `${count(queued, "problem")} queued.`, review("queued")),
  );
}
