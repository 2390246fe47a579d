// Naming, finding and picking products and their sellers.

import { get } from "../lib/api.js";
import { openDialog } from "../lib/dialog.js";
import { debounce, fill, h, newId } from "../lib/dom.js";
import { field, MissingValue, parseId, textField } from "../lib/fields.js";
import { announceEdit, search } from "../lib/form.js";
import { number, t } from "../lib/i18n.js";
import { money } from "../lib/money.js";
import { ignoreProblem } from "../lib/problems.js";
import { me } from "../lib/session.js";
import { list, noMatches } from "../lib/table.js";
import { button, emptyState, link, twoLines } from "../lib/ui.js";

/** @import { Options } from "../lib/fields.js" */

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
 * @param {ProductKey & {name?: string}} key
 */
export function productName(key) {
  const node = h("span", key.name ?? key.product_id);
  if (key.name !== undefined || !canSee(key)) return node;
  const path = productPath(key);
  if (!known.has(path)) known.set(path, get(path).catch(ignoreProblem));
  known.get(path)?.then((product) => product && fill(node, product.name));
  return node;
}

/** @param {ProductKey} key */
const canSee = ({ seller_id }) => !me.seller_id || seller_id === me.seller_id;

/** @param {ProductKey & {name?: string}} key @param {Child} [mark] */
export function productCell(key, mark) {
  const name = canSee(key) ? link(`products/${key.seller_id}/${key.product_id}`, productName(key)) : productName(key);
  return twoLines([name, mark], `${key.seller_id} / ${key.product_id}`);
}

/** @param {ProductKey[]} keys */
export const productChips = (keys) =>
  h(
    "div.chips",
    keys.map((key) => h("span.chip", productName(key))),
  );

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
 *   q?: string | null, keep?: (query: Values) => void, empty?: Child}} options
 */
export function productBrowser({ columns, seller: first, isFixed, q, keep = () => {}, empty = noProducts() }) {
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
    fill(products, search([words], show, kept));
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

/**
 * @param {{seller?: string | null, only?: boolean}} options `seller` confines the list, and `only` takes one product.
 * @param {(products: Product[]) => void} take
 */
function pickProducts({ seller, only }, take) {
  /** @type {Map<string, Product>} */
  const picked = new Map();
  const count = h("span.muted", { "aria-live": "polite" });
  /** @param {Product} product */
  const tick = (product) => {
    const id = qualifiedId(product);
    const onchange = () => {
      if (only) picked.clear();
      if (!picked.delete(id)) picked.set(id, product);
      fill(count, t("{count} selected", { count: picked.size }));
    };
    const input = h("input", { type: only ? "radio" : "checkbox", name: "product", checked: picked.has(id), onchange });
    return h("label.check", input, twoLines(product.name, product.product_id));
  };
  const columns = [{ title: t("Product"), cell: tick }, priceColumn(), availableColumn()];
  /** @param {() => void} close */
  const contents = (close) => {
    const finish = () => {
      close();
      if (picked.size) take([...picked.values()]);
    };
    const footer = h(
      "footer",
      count,
      button(t("Cancel"), close),
      button(t("Use selected"), finish, { kind: "primary" }),
    );
    return [productBrowser({ columns, seller, isFixed: !!seller }), footer];
  };
  openDialog(only ? t("Choose a product") : t("Choose products"), contents, { wide: true });
}

/** @returns {Column<Product>} */
export const priceColumn = () => ({ title: t("Price"), numeric: true, cell: ({ price }) => money(price) });

/** @returns {Column<Product>} */
export const availableColumn = () => ({
  title: t("Available"),
  numeric: true,
  cell: ({ kind, stock }) => (kind === "physical" ? number(stock.available) : "–"),
});

/**
 * The products picked so far, and a button for more.
 * @param {string} promptText
 * @param {() => Parameters<typeof pickProducts>[0]} pickerOptions
 * @param {{products?: Product[], beside?: (product: Product) => Child}} [options]
 */
export function productSelection(promptText, pickerOptions, { products = [], beside } = {}) {
  const picked = new Map(products.map((product) => [qualifiedId(product), product]));
  const chips = h("span.contents");
  /** @param {Product} product */
  const chip = (product) => {
    const remove = () => {
      picked.delete(qualifiedId(product));
      redraw();
      add.focus();
    };
    const name = t("Remove {name}", { name: product.name });
    const cross = button(name, remove, { icon: "close", kind: "quiet", iconOnly: true });
    return h("span.chip", h("span", product.name), beside?.(product), cross);
  };
  const redraw = () => {
    fill(chips, [...picked.values()].map(chip));
    announceEdit(node);
  };
  /** @param {Product[]} more */
  const take = (more) => {
    if (pickerOptions().only) picked.clear();
    for (const product of more) picked.set(qualifiedId(product), product);
    redraw();
  };
  const add = button(promptText, () => pickProducts(pickerOptions(), take), { icon: "plus" });
  const node = h("div.chips", { role: "group" }, chips, add);
  fill(chips, products.map(chip));
  return { node, products: () => [...picked.values()] };
}

/**
 * A product picker. It gives `product_ids`, or with `only`, one `seller_id` and `product_id`.
 * @param {Options & {seller?: string | null, only?: boolean, products?: Product[]}} [options]
 */
export function productsField({ seller, only, products, ...options } = {}) {
  let pickerSeller = seller;
  const selection = productSelection(t("Choose from the list"), () => ({ seller: pickerSeller, only }), { products });
  /** @param {Values} earlier */
  const read = (earlier) => {
    pickerSeller = seller ?? earlier.seller_id;
    const [first] = selection.products();
    if (!first && !options.optional) throw new MissingValue(t("Choose a product."));
    if (!first) return {};
    if (only) return { seller_id: first.seller_id, product_id: first.product_id };
    return { product_ids: selection.products().map(qualifiedId) };
  };
  const [name, title] = only ? ["product_id", t("Product")] : ["product_ids", t("Products")];
  return field(name, title, selection.node, read, { wide: true, ...options });
}
