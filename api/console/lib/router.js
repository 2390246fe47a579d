// Shows the page that the address names after `#/`.

import { withQuery } from "./api.js";

/** @typedef {(path: string, visit: Omit<PageContext, "ids">, isNew: boolean) => Promise<void>} Show */

/** @type {Show} */
let show;
let current = new AbortController();

/** @param {Show} showPage */
export function startRouter(showPage) {
  show = showPage;
  addEventListener("hashchange", () => visit(true));
  return visit(true);
}

function address() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, query: new URLSearchParams(query) };
}

/** @param {boolean} isNew */
function visit(isNew) {
  current.abort();
  current = new AbortController();
  const { path, query } = address();
  return show(path, { query, signal: current.signal }, isNew);
}

/** Reloads the current page's data, leaving the old page in view meanwhile. */
export const refresh = () => visit(false);

/** @param {string} path @param {Values} [query] */
export function go(path, query) {
  location.hash = `/${withQuery(path, query)}`;
}

export const currentPath = () => address().path;

/**
 * Stores a page's filters in its URL, without reloading the page.
 * @param {Values} query
 */
export function saveQueryInUrl(query) {
  history.replaceState(null, "", `#/${withQuery(currentPath(), query)}`);
}
