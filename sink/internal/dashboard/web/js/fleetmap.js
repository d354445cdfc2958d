// The fleet at a glance: a square for each cluster, by platform.

import { h, visible } from "./dom.js";
import { health, severities } from "./fleet.js";
import { card } from "./parts.js";
import { href } from "./route.js";
import { capital, naturally, number } from "./words.js";

const order = [...severities, "silent", "clear"];
const crowd = 120;

/** @type {WeakMap<Fleet, View>} */
const drawn = new WeakMap();

/**
 * It is made once for each snapshot, so that typing in a filter does not redo a thousand squares.
 * @param {Fleet} fleet
 */
export function fleetMap(fleet) {
  const view = drawn.get(fleet) ?? mapCard(fleet);
  drawn.set(fleet, view);
  return view;
}

/**
 * The squares are for the eye and the mouse. The legend and the clusters page
 * say the same, without a tab stop for each cluster.
 * @param {Fleet} fleet
 */
function mapCard(fleet) {
  const squares = fleet.clusters.map((cluster) => ({ cluster, tone: health(fleet, cluster) })).sort((a, b) => order.indexOf(a.tone) - order.indexOf(b.tone));
  const platforms = [...Map.groupBy(squares, ({ cluster }) => cluster.labels.platform ?? "")].sort(([a], [b]) => naturally(a, b));
  const byTone = Map.groupBy(squares, ({ tone }) => tone);
  return card("Fleet", h("a", { href: href("clusters") }, "All clusters"),
    h("div.body.map", { "aria-hidden": "true", class: squares.length > crowd && "crowded" }, platforms.map(([platform, members]) =>
      h("div", { key: platform },
        (platform || platforms.length > 1) && h("p.spread", {}, h("span", {}, platform || "no platform label"), number(members.length)),
        h("div.squares", {}, members.map(({ cluster: { name }, tone }) =>
          h("a.square", { key: name, class: tone, href: href("clusters", name), tabindex: -1, title: visible(`${name}: ${tone}`) }))),
      ),
    )),
    h("ul.legend", { "aria-label": "Clusters by their worst problem" }, [...byTone].map(([tone, members]) =>
      h("li", {}, h("span.square", { class: tone }), capital(tone), h("strong", {}, number(members.length))))),
  );
}
