// Every cluster, with how fresh and how complete its logs are.

import { h } from "./dom.js";
import { labelChooser, noMatch, paged, searchBox, tabs } from "./filters.js";
import { facets, health, isSilent, lag, matches, openProblems, severities, silence } from "./fleet.js";
import { badge, empty, labelChips, pageHead, table, when } from "./parts.js";
import { href } from "./route.js";
import { awaitingEvents } from "./welcome.js";
import { count, duration, list, naturally, number } from "./words.js";

const urgency = ["silent", ...severities, "clear"];

/**
 * @param {Fleet} fleet
 * @param {Route} route
 * @returns {Child[]}
 */
export function clustersPage(fleet, route) {
  if (fleet.clusters.length === 0) {
    return [pageHead("Clusters", "None has sent any events."), fleet.server ? awaitingEvents() : h("section.card", {}, empty("cluster", "No clusters", "The scan read no events."))];
  }
  const { q = "", label, show = "" } = Object.fromEntries(route.query);
  const found = fleet.clusters.filter(({ name, labels }) =>
    (!label || facets(labels).includes(label)) && matches(q, () => [name, ...Object.entries(labels).map((pair) => pair.join("="))]));
  const groups = [
    { value: "", label: "All", members: found },
    { value: "affected", label: "Affected", members: found.filter((cluster) => openProblems(fleet, cluster).length > 0) },
    { value: "blind", label: "Blind spots", members: found.filter((cluster) => cluster.blindSpots.length > 0) },
    ...(fleet.server ? [{ value: "silent", label: "Silent", members: found.filter((cluster) => isSilent(fleet, cluster)) }] : []),
  ];
  const shown = mostUrgentFirst(fleet, groups.find(({ value }) => value === show)?.members ?? []);
  const silenceNote = fleet.server ? ` One with no event from the last ${duration(silence)} is silent, which is not the same as healthy.` : "";
  return [
    pageHead("Clusters", `${count(fleet.clusters.length, "cluster")}, most urgent first.${silenceNote}`),
    h("section.card", { "aria-label": "Clusters" },
      tabs(route, "show", groups.map((group) => ({ ...group, total: group.members.length }))),
      h("div.filters", { role: "search" }, searchBox(route, "Search clusters"), labelChooser(route, fleet)),
      shown.length > 0 ? paged(route, shown, 100, (clusters) => clusterTable(fleet, clusters)) : noMatch(route),
    ),
  ];
}

/**
 * @param {Fleet} fleet
 * @param {Cluster[]} clusters
 */
function mostUrgentFirst(fleet, clusters) {
  return clusters
    .map((cluster) => ({ cluster, place: urgency.indexOf(health(fleet, cluster)) }))
    .sort((a, b) => a.place - b.place || naturally(a.cluster.name, b.cluster.name))
    .map(({ cluster }) => cluster);
}

/**
 * @param {Fleet} fleet
 * @param {Cluster[]} clusters
 */
function clusterTable(fleet, clusters) {
  return table(clusters, ({ name }) => name, [
    { heading: "Cluster", cell: ({ name }) => h("a.name.row-link", { href: href("clusters", name) }, name) },
    { heading: "Problems", cell: (cluster) => healthBadges(fleet, cluster) },
    { heading: "Labels", kind: "wide", cell: ({ labels }) => labelChips(labels) },
    { heading: "Requests", kind: "number", cell: ({ input }) => number(input?.requests ?? 0) },
    { heading: "Last event", cell: ({ lastEvent }) => when(fleet, lastEvent) },
    fleet.server && { heading: "Lag", kind: "number", cell: lagText },
    { heading: "Blind spots", kind: "wide", cell: ({ blindSpots }) => h("span.hint", {}, list(blindSpots.map(({ detector }) => detector), 2) || "–") },
  ]);
}

/** @param {Cluster} cluster */
export function lagText(cluster) {
  const behind = lag(cluster);
  return behind === undefined ? "–" : h("span", { class: behind > silence && "alarm" }, duration(behind));
}

/**
 * @param {Fleet} fleet
 * @param {Cluster} cluster
 */
export function healthBadges(fleet, cluster) {
  const silent = isSilent(fleet, cluster);
  const bySeverity = Map.groupBy(openProblems(fleet, cluster), ({ severity }) => severity);
  return h("span.badges", {},
    silent && badge("silent", "Silent"),
    [...bySeverity].map(([severity, { length }]) => badge(severity, severity === "warning" ? count(length, severity) : `${number(length)} ${severity}`)),
    !silent && bySeverity.size === 0 && badge("clear", "Clear"),
  );
}
