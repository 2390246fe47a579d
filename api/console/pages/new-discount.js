import { h } from "../lib/dom.js";
import { countField, heading, moneyField, percentField, radioField, textField, windowFields } from "../lib/fields.js";
import { choicesOf, t } from "../lib/i18n.js";
import { isRole, now } from "../lib/session.js";
import { hoursAhead, period, wallTime } from "../lib/time.js";
import { productsField, sellerField } from "../parts/products.js";
import { creationForm, tierText, venueField } from "../parts/promotions.js";
import { tiersField } from "../parts/tiers.js";

/** @param {Values} earlier */
const isOfVenue = ({ range }) => range.startsWith("venue");
/** @param {Values} earlier */
const isOfStore = (earlier) => !isOfVenue(earlier);
/** @param {string} time */
const checkStart = (time) =>
  time <= wallTime(now()) && t("The start must be in the future. You can start it early once it is saved.");

/** @param {Api["Discount"]} discount */
const summarise = (discount) => [
  discount.tiers.map((tier) => h("p", tierText(discount.type, tier))),
  h("p", period(discount)),
];

/** @param {PageContext} visit @returns {Promise<Page>} */
export async function newDiscountPage({ query }) {
  const venueId = query.get("venue_id");
  const ofVenue = { when: isOfVenue, optional: true, hint: t("the venue's, if left empty") };
  const fields = [
    heading(t("What it covers")),
    textField("name", t("Name"), { wide: true }),
    radioField("range", t("Range"), choicesOf("range"), { value: venueId && "venue" }),
    sellerField({ when: isOfStore }),
    await venueField({ when: isOfVenue, value: venueId }),
    isRole("admin") &&
      percentField("platform_funded_percent", t("The platform bears"), { when: isOfVenue, optional: true }),
    productsField({ when: ({ range }) => range.endsWith("products") }),
    heading(t("What it gives")),
    radioField("type", t("Type"), choicesOf("discountType")),
    tiersField(),
    heading(t("When")),
    ...windowFields(
      { when: isOfStore, value: hoursAhead(2), check: checkStart },
      { when: isOfStore, value: hoursAhead(2 + 7 * 24) },
    ),
    ...windowFields({ ...ofVenue, check: checkStart }, ofVenue),
    heading(t("Limits")),
    moneyField("budget", t("Budget"), {
      optional: true,
      wide: true,
      hint: t("The most that it may take off all orders together."),
    }),
    countField("max_uses", t("Uses in all"), { optional: true }),
    countField("max_uses_per_buyer", t("Uses for each buyer"), { optional: true }),
  ];
  return { title: t("New discount"), body: creationForm("discounts", t("Create discount"), fields, summarise) };
}
