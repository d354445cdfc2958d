import { askToMuteMatching, unmute } from "./actions.js";
import { h } from "./dom.js";
import { button, empty, labelChips, pageHead, table, when } from "./parts.js";
import { href } from "./route.js";

/**
 * @param {Fleet} fleet
 * @returns {Child[]}
 */
export function mutesPage(fleet) {
  const mutes = (fleet.server?.mutes ?? []).toSorted((a, b) => Date.parse(a.expires) - Date.parse(b.expires));
  const none = empty("mute", "Nothing is muted", "Mute a known problem from its page, or a whole detector, component or cluster from here. Every mute has a reason and an end.");
  return [
    pageHead("Mutes", "What is muted is still counted, but is not filed or reported on.", button("New mute", () => askToMuteMatching(), { icon: "mute", primary: true })),
    h("section.card", { "aria-label": "Mutes" }, mutes.length === 0 ? none : table(mutes, ({ id }) => id, [
      { heading: "Matches", kind: "wide", cell: (mute) => matchers(fleet, mute) },
      { heading: "Reason", kind: "wide", cell: ({ reason }) => reason },
      { heading: "Created", cell: ({ created }) => when(fleet, created) },
      { heading: "Expires", cell: ({ expires }) => when(fleet, expires) },
      { heading: "Action", kind: "number", cell: (mute) => button("Unmute", () => unmute(mute)) },
    ])),
  ];
}

/**
 * @param {Fleet} fleet
 * @param {Mute} mute
 */
function matchers(fleet, { problem, detector, component, cluster }) {
  const known = fleet.problems.find(({ id }) => id === problem);
  const patterns = Object.entries({ problem: known ? undefined : problem, detector, component, cluster }).flatMap(([name, pattern]) => (pattern ? [[name, pattern]] : []));
  return [known && h("p", {}, h("a.name", { href: href("problems", known.id) }, known.title)), labelChips(Object.fromEntries(patterns))];
}
