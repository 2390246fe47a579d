// Shows the page that the address names after `#/`.

import { withQuery } from "./api.js";

/** @typedef {(path: string, visit: Omit<Visit, "ids">, isNew: boolean) => Promise<void>} Show */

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

/** Reads the present page again, leaving it in view meanwhile. */
export const refresh = () => visit(false);

/** @param {string} path @param {Values} [query] */
export function go(path, query) {
  location.hash = `/${withQuery(path, query)}`;
}

export const presentPath = () => address().path;

/**
 * Keeps a page's choices in its address, without showing it anew.
 * @param {Values} query
 */
export function remember(query) {
  history.replaceState(null, "", `#/${withQuery(presentPath(), query)}`);
}
