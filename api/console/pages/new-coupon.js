import { h } from "../lib/dom.js";
import { countField, heading, moneyField, percentField, radioField, textField, windowFields } from "../lib/fields.js";
import { t } from "../lib/i18n.js";
import { isRole } from "../lib/session.js";
import { period } from "../lib/time.js";
import { productsField, sellerField } from "../parts/products.js";
import { creationForm, venueField } from "../parts/promotions.js";
import { couponText } from "./coupons.js";

/** @param {PageContext} visit @returns {Promise<Page>} */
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
  const isPercentage = ({ $off }) => $off === "percent";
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
    moneyField("amount_off", t("Amount"), { when: (earlier) => !isPercentage(earlier) }),
    percentField("percent_off", t("Percentage"), { when: isPercentage }),
    moneyField("max_off", t("At most"), { when: isPercentage, optional: true }),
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
  const summarise = (/** @type {Api["Coupon"]} */ coupon) => [h("p", couponText(coupon)), h("p", period(coupon))];
  return { title: t("New coupon"), body: creationForm("coupons", t("Create coupon"), fields, summarise) };
}
