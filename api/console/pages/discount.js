import { post } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { countField, moneyField } from "../lib/fields.js";
import { label, number, t } from "../lib/i18n.js";
import { money } from "../lib/money.js";
import { manages } from "../lib/session.js";
import { table } from "../lib/table.js";
import { period, time } from "../lib/time.js";
import { button, card, copyable, facts, statusBadge, withSide } from "../lib/ui.js";
import { readAsOf } from "../parts/as-of.js";
import { keyOf, productChips, productsField } from "../parts/products.js";
import {
  conflictList,
  lifecycleButtons,
  outOf,
  ownerOf,
  promotedProducts,
  raiseButton,
  tierText,
  venueLink,
} from "../parts/promotions.js";

/** @param {PageContext} visit @returns {Promise<Page>} */
export async function discountPage(visit) {
  const path = `discounts/${visit.ids[0]}`;
  const asOf = await readAsOf(path, visit);
  /** @type {Discount} */
  const discount = asOf.resource;
  const mayChange = !asOf.isPast && manages(discount) && discount.status !== "ended";
  const hasList = discount.range.endsWith("products");
  // The API has only the current list of products, so a view of the past leaves the list out.
  const products =
    !asOf.isPast &&
    discount.range !== "store" &&
    promotedProducts(path, {
      fields: mayChange && hasList && (() => [productsField({ seller: discount.seller_id })]),
      mayRemove: () => mayChange && hasList,
      advice: hasList ? t("Add products from the list.") : t("It covers whatever is in its venue."),
    });
  return {
    title: discount.name,
    badge: statusBadge(discount.status),
    lead: [`${label("range", discount.range)} · `, period(discount)],
    actions: [
      asOf.button,
      mayChange && [discount.status === "scheduled" && startButton(path, discount), lifecycleButtons(path, discount)],
    ],
    body: [
      asOf.banner,
      withSide([tiersCard(discount), products], [detailsCard(discount), limitsCard(path, discount, mayChange)]),
    ],
  };
}

/** @param {string} path @param {Discount} discount */
function startButton(path, { name }) {
  const confirm = () =>
    formDialog({
      title: t("Start “{name}” now?", { name }),
      lead: t("Buyers get it at once. Its end stays as it is."),
      action: t("Start now"),
      save: () => post(`${path}/start`),
      problemDetails: conflictList,
      done: t("Started"),
    });
  return button(t("Start early"), confirm, { icon: "play" });
}

/** @param {Discount} discount */
function tiersCard({ type, tiers, gifts, seller_id }) {
  /** @param {{rule: string}} tier */
  const giftsOf = ({ rule }) => {
    const ids = gifts.find((gift) => gift.rule === rule)?.product_ids;
    return ids ? productChips(ids.map((id) => keyOf(id, seller_id))) : "–";
  };
  /** @type {Column<Api["Tier"]>[]} */
  const columns = [
    { title: t("Offer"), cell: (tier) => h("strong", tierText(type, tier)) },
    { title: t("Rule"), cell: ({ rule }) => h("code", rule) },
    { title: t("Gifts"), cell: giftsOf },
  ];
  return card(t("Tiers"), table(columns, tiers));
}

/** @param {Discount} discount */
function detailsCard(discount) {
  const funded = discount.platform_funded_percent;
  const details = facts([
    [t("Owner"), ownerOf(discount)],
    [t("Venue"), venueLink(discount.venue_id)],
    [t("Type"), label("discountType", discount.type)],
    [t("Starts"), time(discount.starts_at, { seconds: true })],
    [t("Ends"), time(discount.ends_at, { seconds: true })],
    [t("The platform bears"), funded > 0 && `${number(funded)}%`],
    [t("Id"), copyable(discount.id)],
  ]);
  return card(t("Details"), details);
}

/**
 * @param {string} path
 * @param {Discount} discount
 * @param {boolean} mayChange
 */
function limitsCard(path, { budget, max_uses, max_uses_per_buyer, uses, spent }, mayChange) {
  if (uses == null || spent == null) {
    return card(t("Limits"), h("p.padded.muted", t("It has no limit, so its uses are not counted.")));
  }
  const usage = facts([
    [t("Taken off"), outOf(money(spent), budget != null && money(budget))],
    [t("Uses"), outOf(number(uses), max_uses != null && number(max_uses))],
    [t("Uses for each buyer"), max_uses_per_buyer != null && number(max_uses_per_buyer)],
  ]);
  const raise = raiseButton(path, [
    budget != null && moneyField("budget", t("Budget"), { value: budget }),
    max_uses != null && countField("max_uses", t("Uses in all"), { value: max_uses }),
    max_uses_per_buyer != null &&
      countField("max_uses_per_buyer", t("Uses for each buyer"), { value: max_uses_per_buyer }),
  ]);
  return card(t("Limits"), usage, mayChange && raise);
}
