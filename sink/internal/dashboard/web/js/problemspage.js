// The front page: the state of the fleet, and its problems worst first.

import { h } from "./dom.js";
import { filingState, filingStates } from "./filing.js";
import { chooser, labelChooser, noMatch, paged, searchBox, tabs } from "./filters.js";
import { facets, isSilent, matches, openProblems, severities, standing } from "./fleet.js";
import { fleetMap } from "./fleetmap.js";
import { card, empty, pageHead, tiles } from "./parts.js";
import { problemList } from "./problemlist.js";
import { href } from "./route.js";
import { sinkSummary } from "./sinkspage.js";
import { awaitingEvents } from "./welcome.js";
import { compact, count, number } from "./words.js";

/**
 * @param {Fleet} fleet
 * @param {Route} route
 * @returns {Child[]}
 */
export function problemsPage(fleet, route) {
  if (fleet.server && fleet.clusters.length + fleet.problems.length === 0) return [pageHead("Problems", "Nothing has been judged yet."), awaitingEvents()];
  const open = openProblems(fleet);
  const summary = fleet.scan
    ? `${count(open.length, "problem")} in ${fleet.scan.read}, worst first.`
    : `${count(open.length, "active problem")} in a fleet of ${count(fleet.clusters.length, "cluster")}, worst first.`;
  return [
    pageHead("Problems", summary),
    overview(fleet, open),
    h("div.columns", {},
      h("section.card", { "aria-label": "Problems" }, fleet.problems.length > 0 ? filteredList(fleet, route) : allClear(fleet)),
      h("aside.stack", {}, fleet.clusters.length > 0 && fleetMap(fleet), fleet.server && sinkSummary(fleet.server.sinks), fleet.scan && inputCard(fleet.scan)),
    ),
  ];
}

/**
 * @param {Fleet} fleet
 * @param {Problem[]} open
 */
function overview(fleet, open) {
  const bySeverity = (/** @type {string} */ severity, /** @type {string} */ label) => {
    const problems = open.filter((problem) => problem.severity === severity);
    const clusters = new Set(problems.flatMap((problem) => problem.clusters)).size;
    return { label, value: number(problems.length), note: clusters ? `in ${count(clusters, "cluster")}` : "none", tone: clusters > 0 && severity, to: href("problems", "", { severity }) };
  };
  const silent = fleet.clusters.filter((cluster) => isSilent(fleet, cluster)).length;
  const blind = fleet.clusters.filter((cluster) => cluster.blindSpots.length > 0).length;
  const waste = fleet.problems.reduce((sum, problem) => sum + (problem.requestsPerDay ?? 0), 0);
  return tiles([
    bySeverity("critical", "Critical"),
    bySeverity("warning", "Warnings"),
    { label: "Wasted requests", value: compact(waste), note: "a day, at this pace" },
    fleet.scan
      ? { label: "Clusters read", value: number(fleet.clusters.length), note: `${number(blind)} with blind spots`, to: href("clusters") }
      : {
          label: "Clusters reporting",
          value: h("span", {}, number(fleet.clusters.length - silent), h("small", {}, ` of ${number(fleet.clusters.length)}`)),
          note: silent ? h("span.alarm", {}, `${number(silent)} silent`) : "none silent",
          to: href("clusters", "", { show: silent ? "silent" : "" }),
        },
  ]);
}

/**
 * @param {Fleet} fleet
 * @param {Route} route
 */
function filteredList(fleet, route) {
  const found = fleet.problems.filter(filter(fleet, route.query));
  const inTab = (/** @type {string} */ tab) => found.filter((problem) => fleet.scan || tab === "all" || standing(problem) === (tab || "active"));
  const shown = inTab(route.query.get("show") ?? "");
  const choices = Object.entries({ "": "Active", muted: "Muted", ended: "Ended", all: "All" }).map(([value, label]) => ({ value, label, total: inTab(value).length }));
  const nothing = route.query.size === 0 ? allClear(fleet) : noMatch(route, { show: fleet.scan ? "" : "all" });
  return [
    fleet.server && tabs(route, "show", choices),
    h("div.filters", { role: "search" },
      searchBox(route, "Search problems"),
      chooser(route, "severity", "Any severity", severities),
      chooser(route, "detector", "Any detector", fleet.problems.map((problem) => problem.detector).sort()),
      labelChooser(route, fleet),
      Boolean(fleet.server?.sinks.length) && chooser(route, "filing", "Any filing", filingStates),
    ),
    ...(shown.length > 0 ? paged(route, shown, 100, (problems) => problemList(fleet, problems)) : [nothing]),
  ];
}

/**
 * @param {Fleet} fleet
 * @param {URLSearchParams} query
 * @returns {(problem: Problem) => boolean}
 */
function filter(fleet, query) {
  const { q = "", severity, detector, label, filing } = Object.fromEntries(query);
  const labelled = label && new Set(fleet.clusters.filter((cluster) => facets(cluster.labels).includes(label)).map((cluster) => cluster.name));
  return (problem) =>
    (!severity || problem.severity === severity) &&
    (!detector || problem.detector === detector) &&
    (!labelled || problem.clusters.some((name) => labelled.has(name))) &&
    (!filing || problem.deliveries.some((delivery) => filingState(delivery) === filing)) &&
    matches(q, () => [problem.title, problem.component, problem.detector, problem.id, ...problem.deliveries.map(({ key = "" }) => key), ...problem.clusters]);
}

/**
 * Says what the good news rests on.
 * @param {Fleet} fleet
 */
function allClear(fleet) {
  const requests = fleet.clusters.reduce((sum, cluster) => sum + (cluster.input?.requests ?? 0), 0);
  const unsure = fleet.clusters.filter((cluster) => cluster.blindSpots.length > 0 || isSilent(fleet, cluster)).length;
  return empty("clear", fleet.problems.length > 0 ? "No active problems" : "No problems found",
    `The detectors have judged ${count(requests)} from ${count(fleet.clusters.length, "cluster")}.`,
    unsure > 0 && h("a.button", { href: href("clusters") }, `See what they could miss in ${count(unsure, "cluster")}`),
  );
}

/** @param {ScanInput} input */
function inputCard({ notes = [], exempted = [] }) {
  const exemptions = exempted.map(({ count: n, unit, component, cluster, detector, reasons = [] }) =>
    `Exempted from ${detector}: ${count(n, unit)} of ${component} in ${cluster}. ${reasons.join("; ")}`);
  const remarks = [...notes, ...exemptions];
  return remarks.length > 0 && card("Left out", "", h("ul.entries", {}, remarks.map((remark) => h("li.hint", {}, remark))));
}
