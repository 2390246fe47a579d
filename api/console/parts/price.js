// A price explained, for quotes and orders alike.

import { h } from "../lib/dom.js";
import { label, number, t } from "../lib/i18n.js";
import { icon } from "../lib/icons.js";
import { money } from "../lib/money.js";
import { table } from "../lib/table.js";
import { badge, card, link, twoLines } from "../lib/ui.js";
import { productCell } from "./products.js";

/** @param {number} funded */
const platformPart = (funded) => funded > 0 && t("the platform bears {amount}", { amount: money(funded) });

/**
 * Each line with its share of each offer.
 * @template {PricedLine} Line
 * @param {Price<Line>} price
 * @param {(line: Line) => Child} [progress]
 */
export function linesTable(price, progress) {
  /** @param {Api["Share"]} share */
  const share = ({ offer_id, amount, platform_funded }) => {
    const name = price.applied.find(({ id }) => id === offer_id)?.name ?? offer_id;
    return h("div.share", h("b", money(-amount)), h("span", name, h("small", platformPart(platform_funded))));
  };
  /** @type {Column<Line>[]} */
  const columns = [
    { title: t("Product"), cell: (line) => productCell(line, line.gift && badge(t("Gift"), "info")) },
    {
      title: t("Quantity"),
      numeric: true,
      cell: (line) => twoLines(`${money(line.unit_price)} × ${number(line.quantity)}`, progress?.(line)),
    },
    { title: t("Shares of offers"), cell: ({ shares }) => (shares.length ? shares.map(share) : "–") },
    { title: t("Total"), numeric: true, cell: ({ total }) => h("strong", money(total)) },
  ];
  return table(columns, price.lines);
}

/** @param {Api["NextTier"] | null | undefined} next */
function nextTier(next) {
  if (!next) return false;
  return next.in_units
    ? t("{count} more {unit|units} to the next tier", { count: next.short_by })
    : t("{amount} more to the next tier", { amount: money(next.short_by) });
}

/**
 * @param {Api["AppliedOffer"] | Api["RefusedOffer"]} offer
 * @param {boolean} isApplied
 * @param {(string | false)[]} remarks
 * @param {Child} result
 */
function offerRow({ id, kind, name, next_tier }, isApplied, remarks, result) {
  const about = [label("offerKind", kind), ...remarks, nextTier(next_tier)].filter(Boolean).join(" · ");
  const mark = h(`span.mark.${isApplied ? "good" : "plain"}`, icon(isApplied ? "check" : "close"));
  return h("li", mark, twoLines(id ? link(`${kind}s/${id}`, name) : name, about), result);
}

/**
 * What was applied, and why the rest was not.
 * @param {Price} price
 */
export function offersCard({ applied, not_applied }) {
  const rows = [
    ...applied.map((offer) => {
      const remarks = [
        !!offer.rule && t("tier {rule}", { rule: offer.rule }),
        platformPart(offer.platform_funded),
        offer.withheld > 0 && t("{amount} withheld by floor prices", { amount: money(offer.withheld) }),
      ];
      return offerRow(offer, true, remarks, h("strong", money(-offer.amount)));
    }),
    // What floor prices withheld is shown in the applied offer's own row.
    ...not_applied
      .filter(({ reason }) => reason !== "floor_price")
      .map((offer) => offerRow(offer, false, [], badge(label("offerRefusal", offer.reason), "warn"))),
  ];
  return card(
    t("Offers"),
    rows.length ? h("ul.rows", rows) : h("p.padded.muted", t("No offer covers these products.")),
  );
}

/** @param {Price & {paid?: number, refunded?: number}} price */
export function receipt({ subtotal, discount, shipping, total, coins, amount_due, paid, refunded }) {
  /** @param {string} name @param {number} amount */
  const row = (name, amount, style = "") => h(`div.${style}`, h("dt", name), h("dd", money(amount)));
  const rows = h(
    "dl",
    row(t("Subtotal"), subtotal),
    row(t("Offers"), -discount),
    row(t("Shipping"), shipping),
    row(t("Total"), total, "total"),
    coins > 0 && [row(t("Coins"), -coins), row(t("Due in cash"), amount_due)],
    paid !== undefined && row(t("Paid"), paid),
    !!refunded && row(t("Refunded"), -refunded),
  );
  return h("div.receipt", rows);
}
