// Holds what is known, and keeps it current.

import { serverSource } from "./api.js";
import { indexed, worstFirst } from "./fleet.js";
import { currentRoute } from "./route.js";
import { cause, minute } from "./words.js";

const shortestPause = 5000;

/** Big fleets and slow links are asked less often: the pause is this many times the work. */
const pauseFactor = 10;

/**
 * `failure` says why the last refresh failed. What was known before then stays.
 * @type {{fleet?: Fleet, detail?: Detail, failure?: string}}
 */
export const state = {};

/** Gets a `change` event after each change to the state. */
export const changes = new EventTarget();

const embeddedScan = document.getElementById("scan")?.textContent;
const source = embeddedScan ? scanSource(JSON.parse(embeddedScan)) : serverSource;

let latestRefresh = 0;
let timer = 0;
/** Changes whenever the detail has to be loaded again. */
let detailVersion = "";

/**
 * @param {Scan} scan
 * @returns {Source}
 */
function scanSource({ problems, clusters, findings, input }) {
  return {
    snapshot: async () => ({ problems, clusters, scan: input }),
    findings: async (problem) => findings[problem.id] ?? [],
  };
}

/** Loads everything now, and again after a pause for as long as the tab is in view. */
export async function refresh() {
  const turn = ++latestRefresh;
  const began = performance.now();
  clearTimeout(timer);
  let pause = shortestPause;
  try {
    const snapshot = await source.snapshot();
    if (turn !== latestRefresh) return;
    update({ fleet: indexed(snapshot), failure: undefined });
    await loadDetail();
    pause = Math.min(Math.max(pause, pauseFactor * (performance.now() - began)), 12 * shortestPause);
  } catch (error) {
    if (turn === latestRefresh) update({ failure: cause(error) });
  }
  if (turn === latestRefresh && !embeddedScan) timer = setTimeout(() => document.hidden || refresh(), pause);
}

/**
 * Loads what the problem on show lacks. Findings are large, so they are fetched
 * when the problem changes, and otherwise once a minute.
 */
export async function loadDetail() {
  const { page, item, query } = currentRoute();
  const problem = page === "problems" && state.fleet?.problems.find(({ id }) => id === item);
  if (!problem) return;
  const version = JSON.stringify([problem, Math.floor(performance.now() / minute)]);
  const current = version === detailVersion ? state.detail : undefined;
  try {
    const [findings, preview] = await Promise.all([
      current?.findings ?? source.findings(problem).then(worstFirst),
      current?.preview ?? (query.has("view") ? source.preview?.(problem) : undefined),
    ]);
    if (currentRoute().item !== item || (current && current.preview === preview)) return;
    detailVersion = version;
    update({ detail: { id: item, findings, preview } });
  } catch (error) {
    update({ failure: cause(error) });
  }
}

/** @param {typeof state} news */
function update(news) {
  Object.assign(state, news);
  changes.dispatchEvent(new Event("change"));
}
