// Quotes a cart as it is built, and shows how the price comes about.

import { Problem, sendQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field, idField, MissingValue, moneyField, parseCount, textField, timeField } from "../lib/fields.js";
import { form } from "../lib/form.js";
import { t } from "../lib/i18n.js";
import { explain } from "../lib/problems.js";
import { card, emptyState, link, notice } from "../lib/ui.js";
import { linesTable, offersCard, receipt } from "../parts/price.js";
import { productSelection, qualifiedId } from "../parts/products.js";

const MAX_UNITS = 1_000_000;

function cartField() {
  /**
   * The inputs are kept, so that a quantity survives changes to the rest of the cart.
   * @type {Map<string, HTMLInputElement>}
   */
  const inputs = new Map();
  /** @param {Product} product */
  const quantityOf = (product) => {
    const name = t("Quantity of {name}", { name: product.name });
    const input =
      inputs.get(qualifiedId(product)) ?? h("input", { type: "number", min: 1, value: 1, "aria-label": name });
    inputs.set(qualifiedId(product), input);
    return input;
  };
  const selection = productSelection(t("Choose from the list"), () => ({}), { beside: quantityOf });
  selection.node.classList.add("cart");
  /** @param {Product} product */
  const line = (product) => {
    const { seller_id, product_id } = product;
    return { seller_id, product_id, quantity: parseCount(quantityOf(product).value, 1, MAX_UNITS) };
  };
  const read = () => {
    if (selection.products().length === 0) throw new MissingValue(t("Choose a product."));
    return { lines: selection.products().map(line) };
  };
  return field("lines", t("Products"), selection.node, read, {});
}

/**
 * Notices for a cart whose order would be refused, or that the buyer already has an unpaid order for.
 * @param {Quote} quote
 */
function outcome({ open_order_id, refusals }) {
  const reasons = refusals.map((refusal) => h("p", explain(new Problem(refusal.code, refusal)).summary));
  const openOrder = open_order_id && h("p", link(`orders/${open_order_id}`, open_order_id));
  return [
    reasons.length > 0 && notice("warn", t("An order for this cart would be refused."), reasons),
    openOrder && notice("info", t("This is the price of the buyer's unpaid order for this cart."), openOrder),
  ];
}

/** @returns {Page} */
export function explainerPage() {
  const parse = (/** @type {string} */ codes) => codes.split(/[,，、]/).filter((code) => code.trim());
  const fields = [
    cartField(),
    timeField("at", t("Price it at"), { optional: true, hint: t("now, if empty or past") }),
    idField("buyer_id", t("Buyer"), { value: "guest", hint: t("Their claims, limits and wallet count.") }),
    textField("coupon_codes", t("Coupons"), { optional: true, parse, hint: t("Codes or ids, with commas between.") }),
    moneyField("coins", t("Coins to spend"), { optional: true }),
  ];
  /** @param {Values} cart */
  const check = async (cart) => {
    /** @type {Quote} */
    const quote = await sendQuery("quotes", cart);
    return [outcome(quote), card(t("Lines"), linesTable(quote)), offersCard(quote), receipt(quote)];
  };
  const advice = t("Choose some products to see each offer's share, and why the others are refused.");
  const idle = h("div.card", emptyState("calculator", t("The cart is empty"), advice));
  return {
    title: t("Price explainer"),
    lead: t("Prices a cart as an order would, and holds nothing."),
    body: form({ fields, check, idle }, (parts) =>
      h("div.explainer", card(t("Cart"), h("div.padded", parts.fields)), parts.feedback),
    ),
  };
}
