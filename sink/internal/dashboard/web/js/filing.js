// How far the sinks have got with a problem.

import { askToLink } from "./actions.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { badge, button, card, outwardLink, when } from "./parts.js";
import { href } from "./route.js";
import { capital, sentence } from "./words.js";

/** @type {Record<string, {tone: string, label: string, icon: string, help?: string}>} */
const looks = {
  refused: { tone: "critical", label: "Refused", icon: "critical" },
  failed: { tone: "warning", label: "Retrying", icon: "warning" },
  held: { tone: "accent", label: "Held", icon: "hold", help: "Nothing is sent until someone files it." },
  queued: { tone: "accent", label: "Queued", icon: "clock", help: "It waits behind the hourly cap on new tickets." },
  sending: { tone: "plain", label: "Sending", icon: "send" },
  waiting: { tone: "plain", label: "Waiting", icon: "clock", help: "It will be sent shortly." },
  muted: { tone: "plain", label: "Muted", icon: "mute" },
  delivered: { tone: "clear", label: "Filed", icon: "clear" },
};

/** Most urgent first. */
export const filingStates = Object.keys(looks);

/** @param {Delivery} delivery */
export function filingState({ state, error, remedy }) {
  if (remedy) return "refused";
  return error ? "failed" : state;
}

/** @param {string} state */
function filingBadge(state) {
  const look = looks[state] ?? { tone: "plain", label: capital(state), icon: "info" };
  return badge(look.tone, look.label, look.icon);
}

/** @param {{kind: string, filesTickets?: boolean} | undefined} sink */
export function sinkIcon(sink) {
  if (sink?.filesTickets) return icon("ticket");
  return icon(sink?.kind === "slack" ? "chat" : "send");
}

/**
 * @param {Fleet} fleet
 * @param {Problem} problem
 */
export function tickets(fleet, problem) {
  return problem.deliveries.filter(({ sink, key }) => key && statusOf(fleet, sink)?.filesTickets);
}

/**
 * @param {Fleet} fleet
 * @param {string} sink
 */
function statusOf(fleet, sink) {
  return fleet.server?.sinks.find(({ name }) => name === sink);
}

/**
 * A problem's tickets, and the most urgent thing that is left to say.
 * @param {Fleet} fleet
 * @param {Problem} problem
 */
export function filingSummary(fleet, problem) {
  const links = tickets(fleet, problem).map(({ url, key = "", ticketState = "open" }) => outwardLink(url, ticketState === "open" ? key : `${key} ${ticketState}`));
  const urgent = filingStates.find((state) => problem.deliveries.some((delivery) => filingState(delivery) === state));
  const goesWithoutSaying = urgent === "muted" || (urgent === "delivered" && links.length > 0);
  return [...links, urgent && !goesWithoutSaying && filingBadge(urgent)];
}

/**
 * @param {Fleet} fleet
 * @param {Problem} problem
 */
export function filingCard(fleet, problem) {
  const sinks = fleet.server?.sinks ?? [];
  const trackers = sinks.filter(({ linksTickets }) => linksTickets);
  const unrouted = sinks.length > 0 ? ["No route sends this problem to a sink."] : ["Nothing is filed, as there are no sinks. ", h("a", { href: href("sinks") }, "Set one up")];
  return card("Filing", trackers.length > 0 && button("Link a ticket", () => askToLink(problem, trackers)),
    problem.deliveries.length === 0 && h("p.body.hint", {}, unrouted),
    h("ul.entries", {}, problem.deliveries.map((delivery) => deliveryEntry(fleet, delivery))),
  );
}

/**
 * @param {Fleet} fleet
 * @param {Delivery} delivery
 */
function deliveryEntry(fleet, delivery) {
  const { sink, key, url, error, remedy, ticketState, sentAt } = delivery;
  const status = statusOf(fleet, sink);
  const state = filingState(delivery);
  const help = looks[state]?.help;
  return h("li", { key: sink },
    h("div.spread", {}, h("strong.named", {}, sinkIcon(status), sink), filingBadge(state)),
    (key || delivery.state === "delivered") && h("p.hint", {},
      status?.filesTickets ? outwardLink(url, key ?? "") : outwardLink(url, "Posted"), ticketState && ` · ${ticketState}`, sentAt && " · ", sentAt && when(fleet, sentAt)),
    help && h("p.hint", {}, help),
    error && h("p.hint", {}, sentence(error)),
    remedy && h("p", {}, sentence(remedy)),
  );
}
