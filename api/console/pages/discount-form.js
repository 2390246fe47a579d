// Creates a discount, or edits one.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import {
  countField,
  heading,
  hiddenField,
  InvalidValue,
  moneyField,
  percentField,
  radioField,
  remark,
  textField,
  windowFields,
} from "../lib/fields.js";
import { choicesOf, t } from "../lib/i18n.js";
import { isRole, now } from "../lib/session.js";
import { hoursAhead, period, wallTime } from "../lib/time.js";
import { productsField } from "../parts/picker.js";
import { sellerField } from "../parts/products.js";
import { hasStarted, tierText, venueField } from "../parts/promotions.js";
import { promotionForm } from "../parts/saving.js";
import { matchFields, segmentsField } from "../parts/targeting.js";
import { tiersField } from "../parts/tiers.js";

/** @import { Fields } from "../lib/form.js" */

const LAST_LAYER = 5;

/** @param {string} range @returns {string} `store`, `venue` or `platform`. */
const ownerIn = (range) => range.split("_")[0];
/** @param {Values} earlier */
const isOfVenue = ({ range }) => ownerIn(range) === "venue";
/** @param {Values} earlier */
const hasList = ({ range }) => range.endsWith("products");
/** @param {string} time */
const checkStart = (time) =>
  time <= wallTime(now()) && t("The start must be in the future. You can start it early once it is saved.");

/** @param {string} text */
function parsePriority(text) {
  const plain = text.normalize("NFKC");
  if (/^-?\d{1,9}$/.test(plain)) return Number(plain);
  throw new InvalidValue(t("Type a whole number."));
}

/** @param {Api["Discount"]} discount */
const summarise = (discount) => [
  discount.tiers.map((tier) => h("p", tierText(discount.type, tier))),
  h("p", period(discount)),
];

/**
 * A saved discount keeps its owner, so its range can only gain or lose a list.
 * @param {Discount | undefined} discount
 * @param {string | null} venueId
 * @returns {Promise<Fields>}
 */
async function coverageFields(discount, venueId) {
  const ranges = choicesOf("range").filter(([range]) =>
    discount ? ownerIn(range) === ownerIn(discount.range) : range !== "platform" || isRole("admin"),
  );
  return [
    radioField("range", t("Range"), ranges, { value: discount?.range ?? (venueId && "venue") }),
    remark(
      t("It covers every seller, those who join later too, and the platform bears all of it."),
      ({ range }) => range === "platform",
    ),
    !discount && sellerField({ when: ({ range }) => ownerIn(range) === "store" }),
    !discount && (await venueField({ when: isOfVenue, value: venueId })),
    isRole("admin") &&
      percentField("platform_funded_percent", t("The platform bears"), {
        value: discount?.platform_funded_percent,
        when: isOfVenue,
        optional: true,
        ifEmpty: 0,
      }),
    discount && hasList(discount)
      ? remark(t("Its products are added and taken out on its own page."), hasList)
      : productsField({ when: hasList }),
    ...(await matchFields(discount)),
    segmentsField(discount),
  ];
}

/** @param {Discount | undefined} discount @returns {Fields} */
const stackingFields = (discount) => [
  heading(t("How it stacks")),
  isRole("admin") &&
    countField("layer", t("Layer"), {
      value: discount?.layer ?? 1,
      most: LAST_LAYER,
      hint: t("From 1 to 5. A line gets at most one discount in each layer."),
    }),
  textField("priority", t("Priority"), {
    value: discount?.priority ?? 0,
    parse: parsePriority,
    hint: t("Within a layer, the highest is tried first."),
  }),
];

/** @param {Discount | undefined} discount @returns {Fields} */
function timeFields(discount) {
  if (discount) {
    const start = { value: wallTime(discount.starts_at), when: () => !hasStarted(discount), check: checkStart };
    return windowFields(start, { value: wallTime(discount.ends_at) });
  }
  const when = (/** @type {Values} */ earlier) => !isOfVenue(earlier);
  const ofVenue = { when: isOfVenue, optional: true, hint: t("the venue's, if left empty") };
  return [
    ...windowFields({ when, value: hoursAhead(2), check: checkStart }, { when, value: hoursAhead(2 + 7 * 24) }),
    ...windowFields({ ...ofVenue, check: checkStart }, ofVenue),
  ];
}

/** @param {Discount | undefined} discount @returns {Fields} */
const limitFields = (discount) => [
  heading(t("Limits")),
  hasStarted(discount) && discount?.uses == null && remark(t("A limit that is added now counts only later orders.")),
  moneyField("budget", t("Budget"), {
    value: discount?.budget,
    optional: true,
    wide: true,
    hint: t("The most that it may take off all orders together."),
  }),
  countField("max_uses", t("Uses in all"), { value: discount?.max_uses, optional: true }),
  countField("max_uses_per_buyer", t("Uses for each buyer"), { value: discount?.max_uses_per_buyer, optional: true }),
];

/** @param {PageContext} visit @returns {Promise<Page>} */
export async function discountFormPage({ ids: [id], query }) {
  /** @type {Discount | undefined} */
  const discount = id && (await get(`discounts/${id}`));
  const isStarted = hasStarted(discount);
  const fields = [
    heading(t("What it covers")),
    textField("name", t("Name"), { value: discount?.name, wide: true }),
    discount && hiddenField(() => ({ seller_id: discount.seller_id, range: discount.range, type: discount.type })),
    ...(isStarted ? [] : await coverageFields(discount, query.get("venue_id"))),
    heading(t("What it gives")),
    !isStarted && radioField("type", t("Type"), choicesOf("discountType"), { value: discount?.type }),
    await tiersField(discount),
    ...(isStarted ? [] : stackingFields(discount)),
    heading(t("When")),
    ...timeFields(discount),
    ...limitFields(discount),
  ];
  return {
    title: discount ? t("Edit discount") : t("New discount"),
    lead: isStarted && t("It has started, so only its name, tiers, end and limits can change."),
    body: promotionForm({ kind: "discounts", record: discount, create: t("Create discount"), fields, summarise }),
  };
}
