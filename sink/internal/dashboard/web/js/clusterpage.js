// One cluster: its problems, and what the detectors cannot see in it.

import { askToMuteMatching } from "./actions.js";
import { healthBadges, lagText } from "./clusterspage.js";
import { h } from "./dom.js";
import { paged } from "./filters.js";
import { isSilent } from "./fleet.js";
import { backTo, button, card, empty, labelChips, notice, pageHead, tiles, when } from "./parts.js";
import { problemList } from "./problemlist.js";
import { count, duration, moment, number, sentence } from "./words.js";

/**
 * @param {Fleet} fleet
 * @param {Route} route
 * @returns {Child[]}
 */
export function clusterPage(fleet, route) {
  const cluster = fleet.clusterNamed.get(route.item);
  const problems = fleet.problems.filter(({ clusters }) => clusters.includes(route.item));
  const problemsCard = card("Problems", problems.length > 0 && "figures are for the whole fleet",
    problems.length > 0 ? paged(route, problems, 100, (shown) => problemList(fleet, shown)) : empty(isSilent(fleet, cluster) ? "silent" : "clear", "No problems found", "No detector has found a fault here."));
  if (!cluster) {
    const unknown = h("section.card", {}, empty("search", "No such cluster", "Check the name, and that its shipper is running."));
    return [backTo("clusters"), pageHead(route.item, "No events from this cluster have been judged."), problems.length > 0 ? problemsCard : unknown];
  }
  const silenceHelp = "Its problems are as they were then, and new ones cannot be seen. Check its shipper.";
  return [
    backTo("clusters"),
    pageHead(cluster.name, h("span.identity", {}, healthBadges(fleet, cluster), labelChips(cluster.labels)),
      fleet.server && button("Mute cluster", () => askToMuteMatching(cluster.name), { icon: "mute" })),
    h("div.notices", {}, isSilent(fleet, cluster) && notice("warning", "silent", `No event since ${moment(cluster.lastEvent ?? cluster.lastArrival ?? 0)} has arrived.`, silenceHelp)),
    figures(fleet, cluster),
    h("div.columns", {}, problemsCard, h("aside.stack", {}, blindSpotsCard(cluster))),
  ];
}

/**
 * @param {Fleet} fleet
 * @param {Cluster} cluster
 */
function figures(fleet, cluster) {
  const { input, firstEvent, lastEvent, detectors, blindSpots } = cluster;
  const span = firstEvent && lastEvent && duration(Date.parse(lastEvent) - Date.parse(firstEvent));
  const seeing = detectors.filter((name) => !blindSpots.some(({ detector }) => detector === name));
  return tiles([
    { label: "Requests", value: number(input?.requests ?? 0), note: `and ${count(input?.logLines ?? 0, "log line")}` },
    { label: "Logs cover", value: span || "–", note: firstEvent && `from ${moment(firstEvent)}` },
    ...(fleet.server ? [{ label: "Last event", value: when(fleet, lastEvent), note: h("span", {}, "lag ", lagText(cluster)) }] : []),
    { label: "Detectors", value: h("span", {}, number(seeing.length), h("small", {}, ` of ${number(detectors.length)}`)), note: "have what they need" },
  ]);
}

/** @param {Cluster} cluster */
function blindSpotsCard({ blindSpots }) {
  const byReason = [...Map.groupBy(blindSpots, ({ reason = "" }) => reason)];
  return card("Blind spots", "",
    byReason.length === 0 && h("p.body.hint", {}, "None: every detector has what it needs."),
    h("ul.entries", {}, byReason.map(([reason, spots]) =>
      h("li", { key: reason }, h("strong", {}, spots.map(({ detector }) => detector).join(", ")), h("p.hint", {}, sentence(reason)), h("p", {}, spots[0]?.advice)))),
  );
}
