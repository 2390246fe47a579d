import { get } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { windowFields } from "../lib/fields.js";
import { edited } from "../lib/form.js";
import { label, t } from "../lib/i18n.js";
import { isManager, manages } from "../lib/session.js";
import { list } from "../lib/table.js";
import { period, wallTime } from "../lib/time.js";
import { button, card, emptyState, linkButton, statusBadge } from "../lib/ui.js";
import { productsField } from "../parts/products.js";
import { endButton, ownerOf, promotedProducts, withDryRun } from "../parts/promotions.js";
import { couponColumns } from "./coupons.js";
import { discountColumns } from "./discounts.js";

/** @param {PageContext} visit @returns {Promise<Page>} */
export async function venuePage({ ids: [id] }) {
  const path = `venues/${id}`;
  /** @type {Venue} */
  const venue = await get(path);
  const isOpen = venue.status !== "ended";
  const mayChange = isOpen && manages(venue);
  const slot = { optional: true, hint: t("the venue's, if left empty") };
  /** @param {string} text @param {string} kind */
  const create = (text, kind) => mayChange && linkButton(text, `${kind}/new?venue_id=${id}`, { icon: "plus" });
  const discounts = list("discounts", { venue_id: id }, discountColumns(), emptyState("tag", t("No discounts yet")));
  const coupons = list("coupons", { venue_id: id }, couponColumns(), emptyState("ticket", t("No coupons yet")));
  return {
    title: venue.name,
    badge: statusBadge(venue.status),
    lead: [`${label("venueKind", venue.kind)} · `, venue.seller_id && `${ownerOf(venue)} · `, period(venue)],
    actions: mayChange && [
      button(t("Change times"), () => moveDialog(path, venue), { icon: "clock" }),
      endButton(path, venue, t("Its discounts and coupons end with it, and none of them reopens.")),
    ],
    body: [
      promotedProducts(path, {
        fields:
          isOpen && isManager() && (() => [productsField({ seller: venue.seller_id }), ...windowFields(slot, slot)]),
        mayRemove: (product) => isOpen && manages(product),
        advice: t("Add products from the list."),
      }),
      card(t("Discounts"), discounts, create(t("New discount"), "discounts")),
      card(t("Coupons"), coupons, create(t("New coupon"), "coupons")),
    ],
  };
}

/** @param {string} path @param {Venue} venue */
function moveDialog(path, { status, starts_at, ends_at }) {
  const isScheduled = status === "scheduled";
  const shown = { starts_at: isScheduled ? wallTime(starts_at) : null, ends_at: wallTime(ends_at) };
  const { check, save, problemDetails } = withDryRun("PATCH", path);
  formDialog({
    title: t("Change times"),
    lead: t("Its discounts, coupons and slots move with it. Once it has started, only the end moves."),
    fields: windowFields({ value: shown.starts_at, when: () => isScheduled }, { value: shown.ends_at }),
    action: t("Save"),
    done: t("Saved"),
    check: (times) => check(edited(shown, times)),
    save: (times) => save(edited(shown, times)),
    problemDetails,
  });
}
