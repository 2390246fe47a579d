import { download } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { idField, textField } from "../lib/fields.js";
import { form } from "../lib/form.js";
import { t } from "../lib/i18n.js";
import { me, now } from "../lib/session.js";
import { dayOf } from "../lib/time.js";
import { card } from "../lib/ui.js";
import { sellerFilter } from "../parts/products.js";
import { orderFilters, statusFilter } from "./orders.js";

/**
 * @param {string} kind
 * @param {string} title
 * @param {string} about
 * @param {import("../lib/form.js").Fields} fields
 */
function exportCard(kind, title, about, fields) {
  const save = (/** @type {Values} */ filters) => download(`exports/${kind}`, filters);
  return form({ fields, save, action: t("Download CSV") }, (parts) =>
    card(title, h("div.padded.stack.export", h("p.muted", about), parts.fields, parts.feedback), parts.submit),
  );
}

/** @param {PageContext} visit @returns {Page} */
export function exportPage({ query }) {
  /**
   * @param {string} name
   * @param {string} title
   * @param {string} value
   */
  const day = (name, title, value) =>
    textField(name, title, { optional: true, value, hint: me.zone, attributes: { type: "date" } });
  const today = dayOf(now());
  return {
    title: t("Export"),
    lead: t("CSV files that Excel opens correctly."),
    body: [
      exportCard("orders", t("Orders"), t("Orders with their amounts and status."), orderFilters(query)),
      exportCard("refunds", t("Refunds"), t("What went back to buyers, in cash and coins."), [
        idField("order_id", t("Order id"), { optional: true }),
        sellerFilter(query),
        statusFilter(["pending", "succeeded", "failed"]),
      ]),
      exportCard("settlements", t("Settlements"), t("What each seller is owed for each day."), [
        day("from", t("First day"), `${today.slice(0, 8)}01`),
        day("to", t("Last day"), today),
        sellerFilter(query),
      ]),
    ],
  };
}
