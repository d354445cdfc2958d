// One problem: what it is, where, the proof, and what has been done about it.

import { askToMuteProblem, file, unmute } from "./actions.js";
import { h } from "./dom.js";
import { evidenceCards } from "./evidence.js";
import { filingCard, tickets } from "./filing.js";
import { paged, tabs } from "./filters.js";
import { isSilent } from "./fleet.js";
import { matrixCard } from "./matrix.js";
import { backTo, badge, button, card, code, empty, labelChips, notice, outwardLink, pageHead, table, tiles, when } from "./parts.js";
import { slackPreview, ticketPreview } from "./previews.js";
import { rateCard } from "./ratechart.js";
import { href, setQuery } from "./route.js";
import { capital, compact, count, duration, moment, number, sentence } from "./words.js";

/**
 * @param {Fleet} fleet
 * @param {Route} route
 * @param {Detail | undefined} loaded
 * @returns {Child[]}
 */
export function problemPage(fleet, route, loaded) {
  const problem = fleet.problems.find(({ id }) => id === route.item);
  if (!problem) {
    const help = "Later evidence may have withdrawn it, or another problem may now explain it.";
    return [backTo("problems"), pageHead("No such problem", route.item), h("section.card", {}, empty("search", "It is not among the known problems", help))];
  }
  const detail = loaded?.id === problem.id ? loaded : undefined;
  const views = [{ value: "", label: "Overview" }, { value: "ticket", label: "Jira ticket" }, { value: "message", label: "Slack message" }];
  return [
    backTo("problems"),
    pageHead(problem.title, identity(problem), ...(fleet.server ? actions(fleet, problem) : [])),
    h("div.notices", {}, problem.scope && notice("accent", "scope", "Where it happens:", `${problem.scope.text}.`), muteNotices(fleet, problem)),
    figures(fleet, problem, detail?.findings ?? []),
    fleet.server && tabs(route, "view", views),
    content(fleet, route, problem, detail) ?? h("p.loading", {}, "Loading…"),
  ];
}

/** @param {Problem} problem */
function identity({ severity, state, detector, component }) {
  return h("span.identity", {},
    badge(severity, capital(severity)),
    state === "active" ? badge("plain", "Active", "") : badge("clear", "Ended"),
    h("a", { href: href("problems", "", { detector, show: "all" }) }, detector),
    h("span", {}, component),
  );
}

/**
 * @param {Fleet} fleet
 * @param {Problem} problem
 */
function actions(fleet, problem) {
  const unfiled = problem.deliveries.some(({ state }) => ["held", "queued", "muted", "waiting"].includes(state));
  const { mute } = problem;
  return [
    mute ? button("Unmute", () => unmute(mute), { icon: "mute" }) : button("Mute", () => askToMuteProblem(problem), { icon: "mute" }),
    unfiled && button("File now", () => file(problem), { icon: "send", primary: true }),
    ...tickets(fleet, problem).map(({ url, key = "" }) => h("span.ticket-link", {}, outwardLink(url, key))),
  ];
}

/**
 * @param {Fleet} fleet
 * @param {Problem} problem
 */
function muteNotices(fleet, { id, mute }) {
  const partial = fleet.server?.mutes.filter((other) => other.problem === id && other.id !== mute?.id) ?? [];
  return [...(mute ? [mute] : []), ...partial].map((each) =>
    notice("plain", "mute", `Muted${each.cluster ? ` in ${each.cluster}` : ""} until ${moment(each.expires)}.`,
      [sentence(each.reason), !each.problem && h("p.hint", {}, "Unmuting lifts this for all that ", h("a", { href: href("mutes") }, "the mute"), " matches.")],
      each !== mute && button("Unmute", () => unmute(each))),
  );
}

/**
 * @param {Fleet} fleet
 * @param {Problem} problem
 * @param {Finding[]} findings
 */
function figures(fleet, { count: total, unit = "request", clusters, requestsPerDay, firstSeen, lastSeen }, findings) {
  const share = findings.reduce((most, { waste }) => Math.max(most, waste?.share ?? 0), 0);
  const silent = clusters.filter((name) => isSilent(fleet, fleet.clusterNamed.get(name))).length;
  const span = firstSeen && lastSeen && duration(Date.parse(lastSeen) - Date.parse(firstSeen));
  const stopped = findings.length > 0 && findings.every(({ state }) => state !== "active");
  return tiles([
    { label: `${capital(unit)}s`, value: number(total), note: findings.some((finding) => finding.undercounted) ? "or more: a memory cap was reached" : "in all its clusters" },
    {
      label: "Clusters",
      value: h("span", {}, number(clusters.length), h("small", {}, ` of ${number(Math.max(clusters.length, fleet.clusters.length))}`)),
      note: silent ? h("span.alarm", {}, `${number(silent)} now silent`) : "have shown it",
    },
    requestsPerDay
      ? { label: "Wasted a day", value: compact(requestsPerDay), note: share ? `up to ${compact(100 * share)}% of a cluster's requests` : "requests" }
      : { label: "Wasted a day", value: "–", note: stopped ? "it has stopped" : "not measured in requests" },
    { label: "Seen over", value: span || "–", note: lastSeen ? h("span", {}, "last ", when(fleet, lastSeen)) : "the evidence has no times" },
  ]);
}

/**
 * It is undefined until what it needs has been loaded.
 * @param {Fleet} fleet
 * @param {Route} route
 * @param {Problem} problem
 * @param {Detail | undefined} detail
 */
function content(fleet, route, problem, detail) {
  const view = fleet.server && route.query.get("view");
  const filing = fleet.server && filingCard(fleet, problem);
  if (view) {
    const preview = detail?.preview && (view === "ticket" ? ticketPreview(fleet, problem, detail.preview.ticket) : slackPreview(detail.preview.message.blocks));
    return preview && h("div.columns", {}, preview, h("aside.stack", {}, filing));
  }
  const findings = detail?.findings ?? [];
  const chosen = findings.find(({ id }) => id === route.query.get("finding")) ?? findings[0];
  return chosen && h("div.columns", {},
    h("div.stack", {},
      story(chosen, findings.length > 1),
      rateCard(fleet, findings, chosen),
      matrixCard(fleet, problem, findings),
      findingsCard(fleet, route, findings, chosen),
      evidenceCards(chosen),
    ),
    h("aside.stack.pinned", {}, chosen.fix && fixCard(chosen.fix), filing),
  );
}

/**
 * @param {Finding} finding
 * @param {boolean} oneOfSeveral
 */
function story({ actual, expected, cluster }, oneOfSeveral) {
  return (actual || expected) && card("What happens", oneOfSeveral && `in cluster ${cluster}`,
    h("div.body.prose", {}, h("p", {}, actual), expected && h("p", {}, h("strong", {}, "Expected: "), expected)));
}

/**
 * A fix can end with indented lines, such as YAML, which are set apart.
 * @param {string} fix
 */
function fixCard(fix) {
  const [, text = fix, indented] = /^([^]*?)\n((?:\n {2}.*)+)$/.exec(fix) ?? [];
  return card("Fix", "", h("div.body.prose", {}, h("p", {}, text), indented && code(indented.replaceAll("\n  ", "\n").slice(1), "the fix")));
}

/**
 * @param {Fleet} fleet
 * @param {Route} route
 * @param {Finding[]} findings
 * @param {Finding} chosen
 */
function findingsCard(fleet, route, findings, chosen) {
  const mixed = findings.some(({ component }) => component !== chosen.component);
  const stateOf = (/** @type {Finding} */ { state, cluster }) => {
    if (state !== "active") return badge("clear", "Ended");
    return isSilent(fleet, fleet.clusterNamed.get(cluster)) ? badge("silent", "Silent") : badge("plain", "Active", "");
  };
  const choose = (/** @type {Finding} */ { id, cluster }) =>
    h("button.button.choose", { type: "button", "aria-pressed": String(id === chosen.id), "aria-label": `Show the evidence from ${cluster}`, click: () => setQuery({ finding: id }) },
      id === chosen.id ? "Shown" : "Show");
  return card("Affected clusters", count(new Set(findings.map(({ cluster }) => cluster)).size, "cluster"), paged(route, findings, 8, (shown) =>
    table(shown, ({ id }) => id, [
      { heading: "Cluster", cell: ({ cluster }) => h("a.name", { href: href("clusters", cluster) }, cluster) },
      mixed && { heading: "Component", kind: "wide", cell: ({ component }) => component },
      { heading: "Labels", kind: "wide", cell: ({ labels }) => labelChips(labels) },
      { heading: "Count", kind: "number", cell: (finding) => number(finding.count) },
      { heading: "Last seen", cell: ({ lastSeen }) => when(fleet, lastSeen) },
      { heading: "State", cell: stateOf },
      findings.length > 1 && { heading: "Evidence", cell: choose },
    ]),
  ));
}
