// A seller's shipping rule.

import { get, write } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { moneyField } from "../lib/fields.js";
import { t } from "../lib/i18n.js";
import { money } from "../lib/money.js";
import { manages } from "../lib/session.js";
import { asyncContent, button, dotted, twoLines } from "../lib/ui.js";

/** @param {string} path @param {Api["ShippingRule"] | undefined} rule */
const ruleDialog = (path, rule) =>
  formDialog({
    title: t("Shipping rule"),
    fields: [
      moneyField("fee", t("Fee"), { value: rule?.fee, hint: t("Charged when a cart gives no shipping of its own.") }),
      moneyField("free_over", t("Free from"), {
        value: rule?.free_over,
        optional: true,
        hint: t("What the seller's goods must cost after all offers."),
      }),
    ],
    action: t("Save"),
    save: (values) => write("PUT", path, values),
    done: t("Saved"),
  });

/** @param {string} path */
const removalDialog = (path) =>
  formDialog({
    title: t("Remove the shipping rule?"),
    lead: t("A buyer's token can then no longer order this seller's physical goods."),
    action: t("Remove"),
    danger: true,
    save: () => write("DELETE", path),
  });

/** @param {string} seller_id */
export const shippingRule = (seller_id) =>
  asyncContent(async () => {
    const path = `sellers/${seller_id}/shipping`;
    /** @type {Api["ShippingRule"] | undefined} */
    const rule = await get(path).catch((error) => (error.code === "not_found" ? undefined : Promise.reject(error)));
    const terms = rule
      ? dotted(
          t("{amount} an order", { amount: money(rule.fee ?? 0) }),
          rule.free_over != null && t("free from {amount}", { amount: money(rule.free_over) }),
        )
      : t("None, so each cart gives its own shipping.");
    const buttons = manages({ seller_id }) && [
      rule && button(t("Remove"), () => removalDialog(path), { kind: "quiet" }),
      button(t("Set shipping"), () => ruleDialog(path, rule), { icon: "truck" }),
    ];
    return h("div.split.toolbar", twoLines(t("Shipping rule"), terms), h("div.actions", buttons));
  });
