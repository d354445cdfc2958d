// The proof of one finding: its targets, its records, and the command that counts them.

import { h } from "./dom.js";
import { card, code, table } from "./parts.js";
import { count, number } from "./words.js";

const targetsAtFirst = 6;

/** @param {Finding} finding */
export function evidenceCards(finding) {
  const { cluster, evidence, reproduce } = finding;
  return [
    finding.targets.length > 0 && targetsCard(finding),
    evidence.length > 0 && card("Evidence", `from cluster ${cluster}`, h("ol.entries.evidence", {}, evidence.map(record))),
    reproduce && card("Reproduce", `on cluster ${cluster}`,
      h("div.body.prose", {}, h("p.hint", {}, `With the uncompressed ${finding.unit === "log line" ? "logs of the component's pods" : "log"} on standard input, this prints ${count(finding.count, "line")}.`), code(reproduce, "the reproduce command"))),
  ];
}

/** @param {Evidence} evidence */
function record({ time, source, line, auditID, text }) {
  const origin = [time, source && `${source}:${line ?? 0}`, auditID && `auditID ${auditID}`];
  return h("li", {}, h("code", {}, text), h("p.origin", {}, origin.map((part) => part && h("span", {}, part))));
}

/** @param {Finding} finding */
function targetsCard({ cluster, targets, unlistedTargets }) {
  const rows = (/** @type {Target[]} */ shown) =>
    table(shown, (target) => `${target.verb} ${target.code} ${object(target)}`, [
      { heading: "Object", kind: "wide", cell: (target) => h("code", {}, object(target)) },
      { heading: "Verb", cell: ({ verb }) => verb ?? "–" },
      { heading: "Code", cell: (target) => String(target.code ?? "–") },
      { heading: "Count", kind: "number", cell: (target) => number(target.count) },
    ]);
  const rest = targets.slice(targetsAtFirst);
  return card("Targets", `in cluster ${cluster}`,
    rows(targets.slice(0, targetsAtFirst)),
    rest.length > 0 && h("details", {}, h("summary", {}, `${number(rest.length)} more`), rows(rest)),
    unlistedTargets ? h("footer.more", {}, `The count leaves out ${count(unlistedTargets, "further target")}.`) : undefined,
  );
}

/** @param {Target} target */
function object({ resource, apiGroup, subresource, namespace, name, path }) {
  const join = (/** @type {string} */ separator, /** @type {(string | undefined)[]} */ ...parts) => parts.filter(Boolean).join(separator);
  const kind = join("/", join(".", resource, apiGroup), subresource);
  return namespace && !name ? `${kind} in ${namespace}` : join(" ", kind, join("/", namespace, name), path);
}
