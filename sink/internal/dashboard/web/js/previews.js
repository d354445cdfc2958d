// The ticket and the message as the server would write them now.

import { h } from "./dom.js";
import { tickets } from "./filing.js";
import { icon } from "./icons.js";
import { card, code, outwardLink, table } from "./parts.js";

/**
 * @param {Fleet} fleet
 * @param {Problem} problem
 * @param {Ticket} ticket
 */
export function ticketPreview(fleet, problem, { title, sections }) {
  const [filed] = tickets(fleet, problem);
  return card("Jira ticket", "a preview, as it would be written now",
    h("article.body.ticket", {},
      h("p.named.hint", {}, icon("ticket"), filed ? outwardLink(filed.url, filed.key ?? "") : "Not filed"),
      h("h3", {}, title),
      sections.map(ticketSection),
    ),
  );
}

/** @param {TicketSection} section */
function ticketSection({ heading, text, table: cells, quote, command }) {
  const [header, ...rows] = cells ?? [];
  return h("section.prose", {},
    h("h4", {}, heading),
    text && h("p", {}, text),
    header && table(rows, (row) => row.join("\n"), header.map((name, column) => ({ heading: name, kind: "wide", cell: (row) => row[column] }))),
    quote?.length ? code(quote.join("\n"), `the quote under ${heading}`) : undefined,
    command && code(command, "the command"),
  );
}

/** @param {SlackBlock[]} blocks */
export function slackPreview(blocks) {
  return card("Slack message", "a preview, as it would be written now",
    h("article.body.message", {},
      h("span.logo", {}, icon("logo")),
      h("div.prose", {}, h("p", {}, h("strong", {}, "auditsift"), " ", h("span.chip", {}, "APP")), blocks.map(slackBlock)),
    ),
  );
}

/** @param {SlackBlock} block */
function slackBlock({ type, text, fields, elements = [] }) {
  if (type === "divider") return h("hr");
  if (type === "header") return h("h3", {}, slackText(text));
  if (type === "context") return h("p.hint", {}, elements.flatMap((element) => [...slackText(element), " "]));
  return h("div", {}, text && h("p", {}, slackText(text)), fields && h("div.fields", {}, fields.map((each) => h("p", {}, slackText(each)))));
}

/**
 * Of Slack's markup the server uses only links, and only in mrkdwn.
 * @param {SlackText | undefined} content
 * @returns {Child[]}
 */
function slackText(content) {
  if (content?.type !== "mrkdwn") return [content && unescaped(content.text)];
  return content.text.split(/(<[^<>|]+\|[^<>]+>)/).map((part, index) => {
    if (index % 2 === 0) return unescaped(part);
    const bar = part.indexOf("|");
    return outwardLink(unescaped(part.slice(1, bar)), unescaped(part.slice(bar + 1, -1)));
  });
}

/** @param {string} text */
function unescaped(text) {
  return text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}
