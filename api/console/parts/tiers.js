// A discount's tiers as rows of a form, which give the request's `rule` and `gifts`.

import { fill, h } from "../lib/dom.js";
import { field, MissingValue, parseCount, parseMoney, parsePercent, withUnits } from "../lib/fields.js";
import { announceEdit } from "../lib/form.js";
import { t } from "../lib/i18n.js";
import { currencySign, majorUnits } from "../lib/money.js";
import { button } from "../lib/ui.js";
import { productSelection, qualifiedId } from "./products.js";

/** @param {string} text */
const amountInRule = (text) => majorUnits(parseMoney(text)).replace(/\.0+$/, "");

/** @param {() => string | undefined} seller @param {() => void} remove */
function tierRow(seller, remove) {
  const [threshold, off] = [t("Threshold"), t("Reduction")].map((name) =>
    h("input", { "aria-label": name, inputmode: "decimal", autocomplete: "off" }),
  );
  const [thresholdUnit, offUnit] = [h("span"), h("span")];
  const gifts = productSelection(t("Add a gift"), () => ({ seller: seller() }));
  const cross = button(t("Remove this tier"), remove, { icon: "close", kind: "quiet", iconOnly: true });
  const node = h("div.tier", withUnits(threshold, thresholdUnit), withUnits(off, offUnit), gifts.node, cross);

  /** @param {string} type */
  function adapt(type) {
    const sign = currencySign();
    const start = type === "every_spend_save" ? t("Every {sign}", { sign }) : t("Spend {sign}", { sign });
    fill(thresholdUnit, type === "quantity_percent" ? t("Units") : start);
    fill(offUnit, t("Save {sign}", { sign: type.endsWith("percent") ? "%" : sign }));
  }

  /** @param {string} type */
  function read(type) {
    if (!threshold.value.trim() || !off.value.trim()) throw new MissingValue(t("Fill in every tier."));
    const reached = type === "quantity_percent" ? parseCount(threshold.value) : amountInRule(threshold.value);
    const taken = type.endsWith("percent") ? parsePercent(off.value) : amountInRule(off.value);
    return { rule: `${reached}-${taken}`, product_ids: gifts.products().map(qualifiedId) };
  }

  return { node, threshold, cross, adapt, read };
}

export function tiersField() {
  /** @type {ReturnType<typeof tierRow>[]} */
  let rows = [];
  /** @type {string | undefined} */
  let seller;

  function addRow() {
    const remove = () => {
      rows = rows.filter((other) => other !== row);
      row.node.remove();
      announceEdit(group);
      rows[0].threshold.focus();
    };
    const row = tierRow(() => seller, remove);
    rows.push(row);
    more.before(row.node);
    announceEdit(group);
    row.threshold.focus();
  }
  const more = button(t("Add a tier"), addRow, { icon: "plus", kind: "quiet" });
  const group = h("div.tiers", { role: "group" }, more);
  addRow();

  /** @param {Values} earlier */
  function read({ type, seller_id }) {
    seller = seller_id;
    more.hidden = type === "every_spend_save";
    for (const row of rows) {
      row.cross.hidden = rows.length === 1;
      row.adapt(type);
    }
    const tiers = rows.map((row) => row.read(type));
    return { rule: tiers.map(({ rule }) => rule).join(), gifts: tiers.filter((tier) => tier.product_ids.length > 0) };
  }
  return field("rule", t("Tiers"), group, read, {
    wide: true,
    hint: t("The highest tier that a cart reaches applies."),
  });
}
