// Where problems are filed, and how that is going.

import { h } from "./dom.js";
import { sinkIcon } from "./filing.js";
import { badge, card, code, empty, pageHead, table } from "./parts.js";
import { href } from "./route.js";
import { capital, number, sentence } from "./words.js";

const exampleConfig = `sinks:
  - name: bugs
    jira: {url: https://example.atlassian.net, edition: cloud, project: OPS,
           user: bot@example.com, tokenFile: /run/jira}
  - name: chat
    slack: {channel: "#operators", tokenFile: /run/slack}`;

const tallies = /** @type {const} */ (["delivered", "pending", "queued", "held"]);

/**
 * @param {Fleet} fleet
 * @returns {Child[]}
 */
export function sinksPage({ server }) {
  const sinks = server?.sinks ?? [];
  const none = empty("send", "No sinks", "Problems are shown here, but filed nowhere. Name a sink in a file, and start the server with --config FILE.",
    h("div.steps", {}, code(exampleConfig, "the example config")));
  return [
    pageHead("Sinks", "Where problems are filed. One that fails is tried again, and delays no other."),
    h("section.card", { "aria-label": "Sinks" }, sinks.length === 0 ? none : table(sinks, ({ name }) => name, [
      { heading: "Sink", cell: (sink) => h("strong.named", {}, sinkIcon(sink), sink.name) },
      { heading: "Kind", cell: ({ kind }) => capital(kind) },
      { heading: "State", kind: "wide", cell: (sink) => [sinkBadge(sink), sink.error && h("p.hint", {}, sentence(sink.error)), sink.remedy && h("p", {}, sentence(sink.remedy))] },
      ...tallies.map((tally) => ({ heading: capital(tally), kind: /** @type {const} */ ("number"), cell: (/** @type {Sink} */ sink) => number(sink[tally] ?? 0) })),
    ])),
  ];
}

/** @param {Sink} sink */
function sinkBadge({ error, remedy, delivered }) {
  if (remedy) return badge("critical", "Refusing");
  if (error) return badge("warning", "Retrying");
  return delivered ? badge("clear", "Working") : badge("plain", "Nothing sent yet", "");
}

/** @param {Sink[]} sinks */
export function sinkSummary(sinks) {
  return card("Sinks", h("a", { href: href("sinks") }, sinks.length > 0 ? "Details" : "Set up"),
    sinks.length === 0 && h("p.body.hint", {}, "Add Jira or Slack, and each problem is filed once and kept current."),
    h("ul.entries", {}, sinks.map((sink) =>
      h("li", { key: sink.name },
        h("div.spread", {}, h("strong.named", {}, sinkIcon(sink), sink.name), sinkBadge(sink)),
        h("p.hint", {}, tallies.flatMap((tally) => (sink[tally] ? [`${number(sink[tally])} ${tally}`] : [])).join(" · ")),
      ),
    )),
  );
}
