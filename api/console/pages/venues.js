import { dryRun, post } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { radioField, textField, windowFields } from "../lib/fields.js";
import { search } from "../lib/form.js";
import { choicesOf, label, t } from "../lib/i18n.js";
import { isManager, isRole } from "../lib/session.js";
import { list, unlessFiltered } from "../lib/table.js";
import { hoursAhead } from "../lib/time.js";
import { button, emptyState } from "../lib/ui.js";
import { sellerField, sellerFilter } from "../parts/products.js";
import { promotionColumns, warningList } from "../parts/promotions.js";

/** @param {"primary"} [kind] */
export function newVenueButton(kind) {
  const open = () =>
    formDialog({
      title: t("New venue"),
      fields: [
        textField("name", t("Name"), { wide: true }),
        isRole("admin") && radioField("kind", t("Kind"), choicesOf("venueKind")),
        sellerField({ wide: true, when: ({ kind }) => kind !== "platform" }),
        ...windowFields({ value: hoursAhead(2) }, { value: hoursAhead(2 + 7 * 24) }),
      ],
      action: t("Create venue"),
      check: async (venue) => warningList(await dryRun("venues", { kind: "store", ...venue })),
      save: (venue) => post("venues", { kind: "store", ...venue }),
      done: t("Saved"),
      next: ({ id }) => `venues/${id}`,
    });
  return button(t("New venue"), open, { icon: "plus", kind });
}

/** @param {PageContext} visit @returns {Page} */
export function venuesPage({ query }) {
  const create = () => isManager() && newVenueButton("primary");
  const empty = emptyState(
    "store",
    t("No venues yet"),
    t("Create a venue, then add its products and discounts."),
    create(),
  );
  /** @type {Column<Venue>[]} */
  const columns = promotionColumns("venues", [{ title: t("Kind"), cell: ({ kind }) => label("venueKind", kind) }]);
  const results = search([sellerFilter(query)], (values) =>
    list("venues", values, columns, unlessFiltered(values, empty)),
  );
  return {
    title: t("Venues"),
    lead: t("Timed events of one store, or across sellers."),
    actions: create(),
    body: h("div.card", results),
  };
}
