import { h } from "../lib/dom.js";
import { selectField } from "../lib/fields.js";
import { search } from "../lib/form.js";
import { choicesOf, label, t } from "../lib/i18n.js";
import { isManager } from "../lib/session.js";
import { list, unlessFiltered } from "../lib/table.js";
import { emptyState, linkButton, twoLines } from "../lib/ui.js";
import { sellerFilter } from "../parts/products.js";
import { promotionColumns, tierText } from "../parts/promotions.js";

/** @param {Discount} discount */
function offer({ type, tiers, range, gifts }) {
  const others = tiers.length > 1 && t("{count} tiers", { count: tiers.length });
  const about = [label("range", range), others, gifts.length > 0 && t("with gifts")].filter(Boolean).join(" · ");
  return twoLines(tierText(type, tiers[0]), about);
}

export const discountColumns = () => promotionColumns("discounts", [{ title: t("Offer"), cell: offer }]);

/** @param {PageContext} visit @returns {Page} */
export function discountsPage({ query }) {
  const create = () => isManager() && linkButton(t("New discount"), "discounts/new", { icon: "plus", kind: "primary" });
  const advice = t("A discount takes money off once a cart reaches a threshold.");
  const empty = emptyState("tag", t("No discounts yet"), advice, create());
  const states = [["", t("All")], ...choicesOf("runState")];
  const filters = [
    sellerFilter(query),
    selectField("state", t("Status"), states, { optional: true, value: query.get("state") }),
  ];
  const results = search(filters, (values) =>
    list("discounts", values, discountColumns(), unlessFiltered(values, empty)),
  );
  return {
    title: t("Discounts"),
    lead: t("A product is in at most one discount at any instant."),
    actions: create(),
    body: h("div.card", results),
  };
}
