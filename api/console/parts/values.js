// Shows the value of any of the API's fields by the field's name, for histories, applications and previews.

import { h } from "../lib/dom.js";
import { listText } from "../lib/fields.js";
import { label, number, t } from "../lib/i18n.js";
import { money } from "../lib/money.js";
import { time } from "../lib/time.js";
import { matchCriteria } from "./targeting.js";

const AMOUNTS = ["price", "floor_price", "shipping", "budget", "coins_granted", "amount_off", "max_off", "threshold"];

/** @type {Record<string, Parameters<typeof label>[0]>} */
const CODE_KINDS = {
  range: "range",
  type: "discountType",
  kind: "productKind",
  period: "period",
  enrolment: "enrolment",
  threshold_on: "thresholdOn",
};

/** @param {Api["Gift"]} gift */
const giftText = ({ rule, product_ids }) => `${rule} = ${product_ids.join(", ")}`;

/**
 * A history gives only the number of a match's excluded products.
 * @param {NonNullable<Parameters<typeof matchCriteria>[0]>} match
 */
function matchText(match) {
  const excluded = match.exclude.product_ids
    ? [[label("field", "exclude_product_ids"), match.exclude.product_ids]]
    : [];
  return [...matchCriteria(match), ...excluded].map((entry) => entry.join(": ")).join("; ");
}

/** @param {string} name @param {any} value @returns {Child} */
export function fieldValue(name, value) {
  if (value === null || value === undefined || value.length === 0) return "–";
  if (AMOUNTS.includes(name)) return money(value);
  if (typeof value === "boolean") return value ? t("Yes") : t("No");
  if (typeof value === "number") return `${number(value)}${name.includes("percent") ? "%" : ""}`;
  if (Object.hasOwn(CODE_KINDS, name)) return label(CODE_KINDS[name], value);
  if (name === "gifts") return value.map(giftText).join("; ");
  if (name === "match") return matchText(value);
  return /_(at|since)$/.test(name) ? time(value, { seconds: true }) : Array.isArray(value) ? listText(value) : value;
}

/** @param {string} name @param {Child[]} value */
export const namedValue = (name, ...value) => h("div.named-value", h("span.muted", label("field", name)), value);

/**
 * @param {string} name
 * @param {unknown} before
 * @param {unknown} after
 */
export const fieldChange = (name, before, after) =>
  namedValue(name, fieldValue(name, before), " → ", h("strong", fieldValue(name, after)));
