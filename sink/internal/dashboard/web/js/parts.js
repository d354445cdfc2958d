// The pieces that every page is made of.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { href } from "./route.js";
import { toast } from "./toast.js";
import { capital, moment, relative } from "./words.js";

/**
 * @param {string} title
 * @param {Child} summary
 * @param {Child[]} actions
 */
export function pageHead(title, summary, ...actions) {
  return h("header.page-head", {}, h("div", {}, h("h1", { tabindex: -1 }, title), h("p.summary", {}, summary)), h("div.actions", {}, actions));
}

/** @param {string} page */
export function backTo(page) {
  return h("a.back", { href: href(page) }, icon("back"), capital(page));
}

/**
 * @param {string} title
 * @param {Child} aside stands across from the title
 * @param {...(Child | Child[])} body
 */
export function card(title, aside, ...body) {
  return h("section.card", { key: title, "aria-label": title }, h("header", {}, h("h2", {}, title), h("div.aside", {}, aside)), ...body);
}

/** @param {{label: string, value: Child, note: Child, tone?: string | false, to?: string}[]} figures */
export function tiles(figures) {
  return h("div.tiles", {}, figures.map(({ label, value, note, tone, to }) =>
    h(to ? "a.tile" : "div.tile", { href: to, class: tone }, h("span.label", {}, label), h("strong", {}, value), h("span.note", {}, note)),
  ));
}

/**
 * @param {string} tone a severity, `clear`, `silent`, `accent` or `plain`
 * @param {string} text
 * @param {string} [iconName]
 */
export function badge(tone, text, iconName = tone) {
  return h("span.badge", { class: tone }, iconName && icon(iconName), text);
}

/**
 * @param {string} tone
 * @param {string} iconName
 * @param {string} title
 * @param {Child | Child[]} body
 * @param {Child} [action]
 */
export function notice(tone, iconName, title, body, action) {
  return h("div.notice", { key: title, class: tone, role: tone === "critical" && "alert" }, icon(iconName), h("div", {}, h("strong", {}, title), " ", body), action);
}

/**
 * @param {string} iconName
 * @param {string} title
 * @param {string} help
 * @param {Child[]} more
 */
export function empty(iconName, title, help, ...more) {
  return h("div.empty", {}, h("span.emblem", { class: iconName }, icon(iconName)), h("h2", {}, title), h("p", {}, help), more);
}

/**
 * @param {string} label
 * @param {() => void} click
 * @param {{icon?: string, primary?: boolean}} [look]
 */
export function button(label, click, look = {}) {
  return h("button.button", { type: "button", click, class: look.primary && "primary" }, look.icon && icon(look.icon), label);
}

/**
 * On a phone each row stacks, with its headings beside its cells.
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 * @param {({heading: string, cell: (row: Row) => Child | Child[], kind?: "number" | "wide"} | false | undefined)[]} columns
 */
export function table(rows, key, columns) {
  const shown = columns.filter((column) => !!column);
  return h("div.table", {}, h("table", {},
    h("thead", {}, h("tr", {}, shown.map(({ heading, kind }) => h("th", { scope: "col", class: kind }, heading)))),
    h("tbody", {}, rows.map((row) =>
      h("tr", { key: key(row) }, shown.map(({ heading, cell, kind }) => h("td", { class: kind, "data-heading": heading }, h("div", {}, cell(row))))),
    )),
  ));
}

/** @param {Labels} labels */
export function labelChips(labels) {
  return h("span.chips", {}, Object.entries(labels).map(([key, value]) => h("span.chip", {}, h("span", {}, `${key}=`), value)));
}

/**
 * A scan has no present, so it gives the date.
 * @param {Fleet} fleet
 * @param {string | undefined} time
 */
export function when({ server }, time) {
  if (!time) return "–";
  return h("time", { datetime: time, title: moment(time) }, server ? relative(time, server.now) : moment(time));
}

/**
 * Anything but an http(s) URL stays text.
 * @param {string | undefined} url
 * @param {string} text
 */
export function outwardLink(url, text) {
  if (!url || !/^https?:\/\//i.test(url)) return h("span", {}, text);
  return h("a.outward", { href: url, target: "_blank", rel: "noopener noreferrer" }, text, icon("outward"));
}

/**
 * @param {string} text
 * @param {string} name what a screen reader calls it
 */
export function code(text, name) {
  return h("div.code", {},
    h("pre", { tabindex: 0, role: "group", "aria-label": name }, text),
    h("button.button.copy", { type: "button", "aria-label": `Copy ${name}`, title: "Copy", click: (event) => copy(event, text) }, icon("copy")),
  );
}

/**
 * Browsers offer the clipboard only over HTTPS and on localhost.
 * @param {Event} click
 * @param {string} text
 */
async function copy({ currentTarget }, text) {
  const block = currentTarget instanceof Element && currentTarget.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  } catch {
    if (block) getSelection()?.selectAllChildren(block);
    toast("Selected. Press Ctrl-C or ⌘-C to copy it.");
  }
}
