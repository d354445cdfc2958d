// The view is named by the URL's fragment, as in #/problems/ID?view=ticket, so the
// same links work under a proxy's prefix and in a file.

/** @returns {Route} */
export function currentRoute() {
  const [path = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [page, item = ""] = path.split("/");
  return { page: page || "problems", item: decoded(item), query: new URLSearchParams(query.join("?")) };
}

/** @param {string} text */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/**
 * @param {string} page
 * @param {string} [item]
 * @param {Record<string, string>} [query] empty values are left out
 */
export function href(page, item = "", query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${page}${item && `/${encodeURIComponent(item)}`}${search && `?${search}`}`;
}

/** @param {Record<string, string>} changes to the current query */
export function hrefWith(changes) {
  const { page, item, query } = currentRoute();
  return href(page, item, { ...Object.fromEntries(query), ...changes });
}

/**
 * Changes the query without adding to the history, so that Back leaves the page.
 * @param {Record<string, string>} changes
 */
export function setQuery(changes) {
  history.replaceState(null, "", hrefWith(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
