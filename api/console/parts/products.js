// Naming and finding products and their sellers.

import { get } from "../lib/api.js";
import { debounce, fill, h, newId } from "../lib/dom.js";
import { parseId, textField } from "../lib/fields.js";
import { search } from "../lib/form.js";
import { number, t } from "../lib/i18n.js";
import { money } from "../lib/money.js";
import { ignoreProblem } from "../lib/problems.js";
import { me } from "../lib/session.js";
import { list, noMatches } from "../lib/table.js";
import { emptyState, link, twoLines } from "../lib/ui.js";

/** @import { Options } from "../lib/fields.js" */

/** How many of a list's products are looked up by name, because each takes a request. */
const NAMES_LOADED = 50;

/** @param {ProductKey} key */
export const productPath = ({ seller_id, product_id }) => `sellers/${seller_id}/products/${product_id}`;

/**
 * A product's id in the form `seller:product`, as used in `product_ids`.
 * @param {ProductKey} key
 */
export const qualifiedId = ({ seller_id, product_id }) => `${seller_id}:${product_id}`;

/**
 * The reverse of `qualifiedId`. An id without a seller belongs to the promotion's own seller.
 * @param {string} id
 * @param {string | null} [seller]
 */
export function keyOf(id, seller) {
  const [product_id, seller_id = seller ?? ""] = id.split(":").reverse();
  return { seller_id, product_id };
}

/** @type {Map<string, Promise<Product | undefined>>} */
const known = new Map();

export const forgetProducts = () => known.clear();

/**
 * An element that shows the product's id until its name has loaded.
 * @param {ProductKey & {name?: string | null}} key
 */
export function productName(key) {
  const node = h("span", key.name ?? key.product_id);
  if (key.name == null) lookUp(key)?.then((product) => product && fill(node, product.name));
  return node;
}

/** @param {ProductKey} key */
function lookUp(key) {
  const path = productPath(key);
  if (canSee(key) && !known.has(path)) known.set(path, get(path).catch(ignoreProblem));
  return known.get(path);
}

/**
 * A promotion's products, for a form to start with. Those far down the list are named by their ids.
 * @param {string[]} ids
 * @param {string | null} [seller]
 * @returns {Promise<NamedProduct[]>}
 */
export function namedProducts(ids, seller) {
  /** @param {string} id @param {number} index */
  const named = async (id, index) => {
    const key = keyOf(id, seller);
    return (index < NAMES_LOADED && (await lookUp(key))) || { ...key, name: key.product_id };
  };
  return Promise.all(ids.map(named));
}

/** @param {ProductKey} key */
const canSee = ({ seller_id }) => !me.seller_id || seller_id === me.seller_id;

/** @param {ProductKey & {name?: string | null}} key @param {Child} [mark] */
export function productCell(key, mark) {
  const name = canSee(key) ? link(`products/${key.seller_id}/${key.product_id}`, productName(key)) : productName(key);
  return twoLines([name, mark], `${key.seller_id} / ${key.product_id}`);
}

/**
 * The products far down a long list are folded away, and named by their ids.
 * @param {ProductKey[]} keys
 */
export function productChips(keys) {
  const chips = keys.slice(0, NAMES_LOADED).map((key) => h("span.chip", productName(key)));
  const rest = keys.slice(NAMES_LOADED).map(qualifiedId);
  const more = h("details", h("summary", t("{count} more", { count: rest.length })), rest.join(", "));
  return h("div.chips", chips, rest.length > 0 && more);
}

/**
 * A seller id field that suggests sellers while the user types. For a seller's key it is fixed to that seller.
 * @param {Options} [options]
 */
export function sellerField(options = {}) {
  const suggestions = h("datalist", { id: newId() });
  let typed = "";
  const suggest = async () => {
    /** @type {Api["SellerPage"] | undefined} */
    const sellers = await get("sellers", { q: typed, limit: 20 }).catch(ignoreProblem);
    fill(
      suggestions,
      sellers?.data.map(({ id }) => h("option", { value: id })),
    );
  };
  const suggestSoon = debounce(suggest);
  const oninput = (/** @type {Event & {target: HTMLInputElement}} */ event) => {
    typed = event.target.value;
    suggestSoon();
  };
  const attributes = me.seller_id ? { readonly: true } : { list: suggestions.id, onfocus: suggest, oninput };
  const value = me.seller_id ?? options.value;
  const seller = textField("seller_id", t("Seller"), { ...options, value, parse: parseId, attributes });
  seller.node.append(suggestions);
  return seller;
}

/**
 * The seller filter of a list. A seller's key gets none.
 * @param {URLSearchParams} query
 */
export const sellerFilter = (query) =>
  !me.seller_id && sellerField({ optional: true, placeholder: t("All"), value: query.get("seller_id") });

/**
 * The sellers beside the products of the chosen one.
 * @param {{columns: import("../lib/table.js").Columns<Product>, seller?: string | null, isFixed?: boolean,
 *   q?: string | null, keep?: (query: Values) => void, empty?: Child,
 *   heading?: (seller: string) => Child}} options
 */
export function productBrowser({ columns, seller: first, isFixed, q, keep = () => {}, empty = noProducts(), heading }) {
  let seller = me.seller_id ?? first;
  const products = h("div.pane");

  function showProducts() {
    const words = textField("q", t("Name or id"), { optional: true, value: q });
    /** @param {Values} query */
    const show = (query) => list(`sellers/${seller}/products`, query, columns, query.q ? noMatches() : empty);
    /** @param {Values} query */
    const kept = (query) => {
      q = query.q;
      keep({ seller_id: seller, q });
    };
    fill(products, seller && heading?.(seller), search([words], show, kept));
  }

  /** @param {Api["Seller"]} listed */
  function choice({ id }) {
    const onchange = () => {
      seller = id;
      keep({ seller_id: seller, q });
      showProducts();
    };
    if (!seller) onchange();
    return h("label.seller", h("input", { type: "radio", name: "seller", checked: id === seller, onchange }), id);
  }

  if (seller) showProducts();
  else fill(products, empty);
  if (me.seller_id || isFixed) return h("div.browser", products);
  const show = (/** @type {Values} */ query) => list("sellers", query, [{ title: t("Sellers"), cell: choice }], null);
  const sellers = search([textField("q", t("Find a seller"), { optional: true })], show, () => {});
  return h("div.browser", h("div.pane.sellers", sellers), products);
}

/** @param {Child} [action] */
export const noProducts = (action) =>
  emptyState("box", t("No products yet"), t("Add products one at a time, or import them from a spreadsheet."), action);

/** @returns {Column<Product>} */
export const priceColumn = () => ({ title: t("Price"), numeric: true, cell: ({ price }) => money(price) });

/** @returns {Column<Product>} */
export const availableColumn = () => ({
  title: t("Available"),
  numeric: true,
  cell: ({ kind, stock }) => (kind === "physical" ? number(stock.available) : "–"),
});
