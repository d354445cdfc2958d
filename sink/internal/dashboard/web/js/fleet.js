// What the views conclude from a snapshot: order, health, and who could have shown what.

import { minute } from "./words.js";

export const severities = ["critical", "warning", "info"];

/** As long as the detectors wait before they take a cluster to be silent. */
export const silence = 15 * minute;

/** @param {{severity: string}} item */
function rank({ severity }) {
  return severities.indexOf(severity);
}

/**
 * @param {Snapshot} snapshot
 * @returns {Fleet}
 */
export function indexed(snapshot) {
  const place = (/** @type {Problem} */ problem) => ["active", "muted", "ended"].indexOf(standing(problem));
  const problems = snapshot.problems.toSorted(
    (a, b) => place(a) - place(b) || rank(a) - rank(b) || b.clusters.length - a.clusters.length || b.count - a.count,
  );
  /** @type {Fleet["problemsIn"]} */
  const problemsIn = new Map(snapshot.clusters.map((cluster) => [cluster.name, []]));
  for (const problem of problems) {
    for (const name of new Set(problem.clusters)) problemsIn.get(name)?.push(problem);
  }
  return { ...snapshot, problems, problemsIn, clusterNamed: new Map(snapshot.clusters.map((cluster) => [cluster.name, cluster])) };
}

/** @param {Finding[]} findings */
export function worstFirst(findings) {
  return findings.toSorted((a, b) => Number(a.state !== "active") - Number(b.state !== "active") || rank(a) - rank(b) || b.count - a.count);
}

/**
 * @param {Problem} problem
 * @returns {"active" | "muted" | "ended"}
 */
export function standing(problem) {
  if (problem.state !== "active") return "ended";
  return problem.mute ? "muted" : "active";
}

/**
 * The problems that call for attention. In a scan that is all of them, as all of it is past.
 * @param {Fleet} fleet
 * @param {Cluster} [cluster]
 */
export function openProblems(fleet, cluster) {
  const problems = cluster ? (fleet.problemsIn.get(cluster.name) ?? []) : fleet.problems;
  return fleet.scan ? problems : problems.filter((problem) => standing(problem) === "active");
}

/**
 * Whether the server lacks recent events from it, because none come or because they come late.
 * @param {Fleet} fleet
 * @param {Cluster | undefined} cluster
 */
export function isSilent({ server }, cluster) {
  return [cluster?.lastEvent, cluster?.lastArrival].some((time) => server && time && Date.parse(server.now) - Date.parse(time) > silence);
}

/**
 * A severity, `silent` or `clear`. Silence comes first, since it dates the rest.
 * @param {Fleet} fleet
 * @param {Cluster} cluster
 */
export function health(fleet, cluster) {
  if (isSilent(fleet, cluster)) return "silent";
  const problems = openProblems(fleet, cluster);
  return severities.find((severity) => problems.some((problem) => problem.severity === severity)) ?? "clear";
}

/** @param {Cluster} cluster */
export function lag({ lastEvent, lastArrival }) {
  return lastEvent && lastArrival ? Math.max(0, Date.parse(lastArrival) - Date.parse(lastEvent)) : undefined;
}

/**
 * Whether it was reporting at the time, and not blind to the detector: the test that a scope uses.
 * @param {Cluster} cluster
 * @param {Problem} problem
 */
export function couldHaveShown({ blindSpots, firstEvent, lastEvent }, { detector, firstSeen, lastSeen }) {
  const inOrder = (/** @type {string | undefined} */ a, /** @type {string | undefined} */ b) => !a || !b || Date.parse(a) <= Date.parse(b);
  return Boolean(lastEvent) && inOrder(firstSeen, lastEvent) && inOrder(firstEvent, lastSeen) && !blindSpots.some((spot) => spot.detector === detector);
}

/** @param {string} version */
export function minorRelease(version) {
  return /^v?\d+\.\d+(?=\.)/.exec(version)?.[0] ?? version;
}

/**
 * Labels as `key=value`, with the version as its minor release.
 * @param {Labels} labels
 */
export function facets(labels) {
  return Object.entries(labels).map(([key, value]) => `${key}=${key === "version" ? minorRelease(value) : value}`);
}

/**
 * Whether every word of a search is somewhere in the texts.
 * @param {string} search
 * @param {() => string[]} texts
 */
export function matches(search, texts) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const all = words.length > 0 ? texts().join("\n").toLowerCase() : "";
  return words.every((word) => all.includes(word));
}
