// Controls whose values live in the URL's query.

import { h } from "./dom.js";
import { facets } from "./fleet.js";
import { icon } from "./icons.js";
import { button, empty } from "./parts.js";
import { href, hrefWith, setQuery } from "./route.js";
import { naturally, number } from "./words.js";

/** @param {string} name */
function setter(name) {
  return (/** @type {Event} */ { target }) => {
    if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) setQuery({ [name]: target.value });
  };
}

/**
 * @param {Route} route
 * @param {string} label
 */
export function searchBox({ query }, label) {
  return h("label.search", {},
    icon("search"),
    h("input", { id: "search", type: "search", placeholder: label, "aria-label": label, autocomplete: "off", value: query.get("q") ?? "", input: setter("q") }),
    h("kbd", { "aria-hidden": "true" }, "/"),
  );
}

/**
 * A value from the URL stays on offer after the data has lost it, so the filter is never unseen.
 * @param {Route} route
 * @param {string} name
 * @param {string} label
 * @param {string[]} values
 */
export function chooser({ query }, name, label, values) {
  const value = query.get(name) ?? "";
  const options = [...new Set([...values, value])].filter(Boolean);
  return h("select", { name, "aria-label": label, class: value && "set", value, change: setter(name) },
    h("option", { key: "", value: "" }, label),
    options.map((option) => h("option", { key: option, value: option }, option)),
  );
}

/**
 * @param {Route} route
 * @param {Fleet} fleet
 */
export function labelChooser(route, fleet) {
  const labels = [...new Set(fleet.clusters.flatMap((cluster) => facets(cluster.labels)))].sort(naturally);
  return (labels.length > 0 || route.query.has("label")) && chooser(route, "label", "Any label", labels);
}

/**
 * The tab whose value is empty is the default.
 * @param {Route} route
 * @param {string} name
 * @param {{value: string, label: string, total?: number}[]} choices
 */
export function tabs({ query }, name, choices) {
  const current = query.get(name) ?? "";
  return h("nav.tabs", { "aria-label": name }, choices.map(({ value, label, total }) =>
    h("a", { href: hrefWith({ [name]: value }), "aria-current": value === current && "true" }, label, total !== undefined && h("span.total", {}, number(total))),
  ));
}

/**
 * Long lists are drawn a part at a time.
 * @template Item
 * @param {Route} route
 * @param {Item[]} items
 * @param {number} atFirst
 * @param {(shown: Item[]) => Child} draw
 * @returns {Child[]}
 */
export function paged({ query }, items, atFirst, draw) {
  const rows = Math.max(atFirst, Number(query.get("rows")) || 0);
  return [
    draw(items.slice(0, rows)),
    items.length > rows && h("footer.more", {}, `${number(rows)} of ${number(items.length)}`, button("Show more", () => setQuery({ rows: String(rows + 100) }))),
  ];
}

/**
 * @param {Route} route
 * @param {Record<string, string>} [everything] the query that hides nothing
 */
export function noMatch({ page }, everything) {
  return empty("search", `No ${page} match`, "The filters hide them all.", h("a.button", { href: href(page, "", everything) }, `Show all ${page}`));
}
