import { h } from "../lib/dom.js";
import { countField, heading, moneyField, percentField, radioField, textField, windowFields } from "../lib/fields.js";
import { search } from "../lib/form.js";
import { number, t } from "../lib/i18n.js";
import { money } from "../lib/money.js";
import { isManager, isRole } from "../lib/session.js";
import { list, unlessFiltered } from "../lib/table.js";
import { period } from "../lib/time.js";
import { emptyState, linkButton } from "../lib/ui.js";
import { productsField, sellerField, sellerFilter } from "../parts/products.js";
import { creationForm, outOf, promotionColumns, reductionText, tierText, venueField } from "../parts/promotions.js";

/** @param {Coupon} coupon */
export function couponText(coupon) {
  const offer = coupon.threshold ? tierText("spend_save", coupon) : reductionText(coupon);
  return coupon.max_off ? t("{offer}, at most {amount}", { offer, amount: money(coupon.max_off) }) : offer;
}

/** @param {Coupon} coupon */
export const issuedOf = ({ issued, total }) => outOf(number(issued), total !== null && number(total));

/** @returns {Column<Coupon>[]} */
export const couponColumns = () =>
  promotionColumns("coupons", [
    { title: t("Offer"), cell: couponText },
    { title: t("Issued"), numeric: true, cell: issuedOf },
  ]);

/** @param {Visit} visit @returns {Page} */
export function couponsPage({ query }) {
  const create = () => isManager() && linkButton(t("New coupon"), "coupons/new", { icon: "plus", kind: "primary" });
  const empty = emptyState(
    "ticket",
    t("No coupons yet"),
    t("Create a coupon, then share its code or make a batch of codes."),
    create(),
  );
  const results = search([sellerFilter(query)], (values) =>
    list("coupons", values, couponColumns(), unlessFiltered(values, empty)),
  );
  return {
    title: t("Coupons"),
    lead: t("Claimed, granted, or typed in as a code."),
    actions: create(),
    body: h("div.card", results),
  };
}

/** @param {Visit} visit @returns {Promise<Page>} */
export async function newCouponPage({ query }) {
  const venueId = query.get("venue_id");
  const owners = [
    ["seller", t("A seller")],
    ["venue", t("A venue")],
    ...(isRole("admin") ? [["platform", t("The platform")]] : []),
  ];
  const kinds = [
    ["amount", t("An amount")],
    ["percent", t("A percentage")],
  ];
  /** @param {Values} earlier */
  const when = ({ $off }) => $off === "percent";
  const fields = [
    heading(t("What it covers")),
    textField("name", t("Name"), { wide: true }),
    radioField("$owner", t("Belongs to"), owners, { value: venueId && "venue" }),
    sellerField({ when: ({ $owner }) => $owner === "seller" }),
    await venueField({ when: ({ $owner }) => $owner === "venue", value: venueId }),
    isRole("admin") &&
      percentField("platform_funded_percent", t("The platform bears"), {
        optional: true,
        placeholder: "100",
        when: ({ $owner }) => $owner !== "seller",
      }),
    productsField({ optional: true, hint: t("If you choose any, it is for those only.") }),
    heading(t("What it gives")),
    radioField("$off", t("Takes off"), kinds),
    moneyField("amount_off", t("Amount"), { when: (earlier) => !when(earlier) }),
    percentField("percent_off", t("Percentage"), { when }),
    moneyField("max_off", t("At most"), { when, optional: true }),
    moneyField("threshold", t("Least spend"), { optional: true }),
    heading(t("When")),
    ...windowFields(
      { optional: true, hint: t("now, if left empty") },
      { optional: true, hint: t("never, if left empty") },
    ),
    heading(t("Who gets it")),
    textField("code", t("Shared code"), {
      optional: true,
      wide: true,
      hint: t("Whoever types it can use the coupon. Single-use codes are made after saving."),
    }),
    countField("total", t("How many in all"), { optional: true }),
    countField("limit_per_buyer", t("Limit for each buyer"), { optional: true }),
  ];
  const summarise = (/** @type {Coupon} */ coupon) => [h("p", couponText(coupon)), h("p", period(coupon))];
  return { title: t("New coupon"), body: creationForm("coupons", t("Create coupon"), fields, summarise) };
}
