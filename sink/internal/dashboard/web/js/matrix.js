// A problem's clusters by platform and version, against those that could have shown it.

import { h } from "./dom.js";
import { couldHaveShown, minorRelease } from "./fleet.js";
import { card } from "./parts.js";
import { count, naturally, number } from "./words.js";

const unlabelled = "unlabelled";

/**
 * @param {Fleet} fleet
 * @param {Problem} problem
 * @param {Finding[]} findings
 */
export function matrixCard(fleet, problem, findings) {
  // A finding has the version that it last occurred in, which an upgrade does not change.
  const affected = new Map(findings.map(({ cluster, labels }) => [cluster, { ...fleet.clusterNamed.get(cluster)?.labels, ...labels }]));
  const others = fleet.clusters.filter(({ name }) => !affected.has(name));
  const spared = others.filter((cluster) => couldHaveShown(cluster, problem));
  const members = [...[...affected.values()].map((labels) => member(labels, true)), ...spared.map(({ labels }) => member(labels, false))];
  if (members.length < 2) return undefined;
  const platforms = [...Map.groupBy(members, ({ platform }) => platform)].sort(([a], [b]) => naturally(a, b));
  const versions = [...new Set(members.map(({ version }) => version))].sort(naturally);
  const title = "By platform and version";
  if (members.every(({ platform, version }) => platform === unlabelled && version === unlabelled)) {
    return card(title, "", h("p.body.hint", {}, "Give clusters the labels platform and version, as in --label platform=aws, to see which kinds have this problem."));
  }
  const unknown = others.length - spared.length;
  return card(title, "affected, of those that could show it",
    h("div.body.matrix", { tabindex: 0, role: "group", "aria-label": title }, h("table", {},
      h("thead", {}, h("tr", {}, h("td"), versions.map((version) => h("th", { scope: "col" }, version)))),
      h("tbody", {}, platforms.map(([platform, row]) =>
        h("tr", { key: platform }, h("th", { scope: "row" }, platform), versions.map((version) => cell(row.filter((each) => each.version === version)))))),
    )),
    unknown > 0 && h("footer.more", {}, `Left out: ${count(unknown, "cluster")}, silent at the time or blind to this detector.`),
  );
}

/**
 * @param {Labels} labels
 * @param {boolean} affected
 */
function member({ platform = unlabelled, version = unlabelled }, affected) {
  return { platform, version: minorRelease(version), affected };
}

/** @param {{affected: boolean}[]} members */
function cell(members) {
  if (members.length === 0) return h("td.vacant", {}, "–");
  const affected = members.filter((each) => each.affected).length;
  return h("td", { class: affected > 0 && "hit", "--share": affected / members.length }, h("strong", {}, number(affected)), ` of ${number(members.length)}`);
}
