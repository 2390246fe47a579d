import { post } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { countField, textField, windowFields } from "../lib/fields.js";
import { label, t } from "../lib/i18n.js";
import { isRole } from "../lib/session.js";
import { list } from "../lib/table.js";
import { hoursAhead, wallTime } from "../lib/time.js";
import { button, emptyState } from "../lib/ui.js";
import { enrolmentField, hasStarted, promotionColumns } from "../parts/promotions.js";

/** @param {FlashSale} [sale] */
export function saleFields(sale) {
  const isOpen = hasStarted(sale);
  const when = () => !isOpen;
  const seconds = { optional: true, after: t("seconds"), when };
  return [
    textField("name", t("Name"), { value: sale?.name, wide: true }),
    enrolmentField({ value: sale?.enrolment }),
    ...windowFields(
      { value: sale ? wallTime(sale.starts_at) : hoursAhead(1), when },
      { value: sale ? wallTime(sale.ends_at) : hoursAhead(3) },
    ),
    countField("payment_window_seconds", t("Time to pay"), {
      ...seconds,
      value: sale?.payment_window_seconds,
      hint: t("Unpaid units then go back on sale."),
    }),
    countField("quiz_seconds", t("Quiz"), {
      ...seconds,
      value: sale?.quiz_seconds,
      least: 0,
      most: 60,
      hint: t("Buyers answer a sum first, no sooner than this."),
    }),
  ];
}

/** @param {"primary"} [kind] */
export function newSaleButton(kind) {
  const open = () =>
    formDialog({
      title: t("New flash sale"),
      fields: saleFields(),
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
  const columns = promotionColumns("flash-sales", [
    { title: t("Quiz"), cell: quiz },
    { title: t("Sellers join"), cell: ({ enrolment }) => label("enrolment", enrolment) },
  ]);
  return {
    title: t("Flash sales"),
    lead: t("Open a sale to add items and watch it live."),
    actions: create(),
    body: h("div.card", list("flash-sales", {}, columns, empty)),
  };
}
