import { post } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { countField, textField, windowFields } from "../lib/fields.js";
import { t } from "../lib/i18n.js";
import { isRole } from "../lib/session.js";
import { list } from "../lib/table.js";
import { hoursAhead } from "../lib/time.js";
import { button, emptyState } from "../lib/ui.js";
import { promotionColumns } from "../parts/promotions.js";

/** @param {"primary"} [kind] */
export function newSaleButton(kind) {
  const seconds = { optional: true, after: t("seconds") };
  const open = () =>
    formDialog({
      title: t("New flash sale"),
      fields: [
        textField("name", t("Name"), { wide: true }),
        ...windowFields({ value: hoursAhead(1) }, { value: hoursAhead(3) }),
        countField("payment_window_seconds", t("Time to pay"), {
          ...seconds,
          hint: t("Unpaid units then go back on sale."),
        }),
        countField("quiz_seconds", t("Quiz"), {
          ...seconds,
          least: 0,
          most: 60,
          hint: t("Buyers answer a sum first, no sooner than this."),
        }),
      ],
      action: t("Create flash sale"),
      save: (sale) => post("flash-sales", sale),
      done: t("Saved"),
      next: ({ id }) => `flash-sales/${id}`,
    });
  return button(t("New flash sale"), open, { icon: "plus", kind });
}

/** @returns {Page} */
export function salesPage() {
  const create = () => isRole("admin") && newSaleButton("primary");
  const empty = emptyState(
    "bolt",
    t("No flash sales yet"),
    t("An admin creates the sale, then sellers set stock aside for it."),
    create(),
  );
  /** @param {FlashSale} sale */
  const quiz = ({ quiz_seconds }) => (quiz_seconds == null ? "–" : t("{count} s", { count: quiz_seconds }));
  const columns = promotionColumns("flash-sales", [{ title: t("Quiz"), cell: quiz }]);
  return {
    title: t("Flash sales"),
    lead: t("Open a sale to add items and watch it live."),
    actions: create(),
    body: h("div.card", list("flash-sales", {}, columns, empty)),
  };
}
