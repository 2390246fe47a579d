// What discounts, venues, coupons and flash sales have in common.

import { dryRun, get, getAll, post, write } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { selectField } from "../lib/fields.js";
import { form, noConflicts } from "../lib/form.js";
import { label, number, t } from "../lib/i18n.js";
import { money } from "../lib/money.js";
import { ignoreProblem } from "../lib/problems.js";
import { go, refresh } from "../lib/router.js";
import { manages, now } from "../lib/session.js";
import { actionsColumn, list } from "../lib/table.js";
import { period } from "../lib/time.js";
import { badge, button, card, emptyState, link, linkButton, notice, statusBadge, toast, twoLines } from "../lib/ui.js";
import { keyOf, productCell, productChips } from "./products.js";

/** @import { Problem } from "../lib/api.js" */
/** @import { Fields } from "../lib/form.js" */

const CONFLICTS_SHOWN = 10;

/**
 * The buttons that pause or resume a promotion, and end it.
 * @param {string} path
 * @param {{name: string, status: Status}} promotion
 */
export function lifecycleButtons(path, promotion, { compact = false } = {}) {
  if (promotion.status === "ended") return [];
  const isPaused = promotion.status === "paused";
  const toggle = async () => {
    await post(`${path}/${isPaused ? "resume" : "pause"}`);
    toast(isPaused ? t("Resumed") : t("Paused"));
    await refresh();
  };
  const style = compact ? /** @type {const} */ ({ kind: "quiet", iconOnly: true }) : {};
  return [
    button(isPaused ? t("Resume") : t("Pause"), toggle, { icon: isPaused ? "play" : "pause", ...style }),
    endButton(path, promotion, undefined, style),
  ];
}

/**
 * @param {string} path
 * @param {{name: string}} promotion
 * @param {string} [lead]
 * @param {import("../lib/ui.js").ButtonStyle} [style]
 */
export function endButton(path, { name }, lead, style) {
  const confirm = () =>
    formDialog({
      title: t("End “{name}”?", { name }),
      lead: lead ?? t("What has ended never reopens. Orders that are placed keep their prices."),
      action: t("End now"),
      danger: true,
      save: () => post(`${path}/end`),
      done: t("Ended"),
    });
  return button(t("End"), confirm, { icon: "stop", ...style });
}

/**
 * @param {string} path
 * @param {Fields} fields Only the limits that the promotion has, because none can be added later.
 */
export function raiseButton(path, fields) {
  const save = (/** @type {Values} */ limits) => write("PATCH", path, limits);
  const [title, lead] = [t("Raise limits"), t("A limit can be raised, but never lowered.")];
  const open = () => formDialog({ title, lead, fields, action: t("Save"), save, done: t("Saved") });
  return fields.some(Boolean) && button(title, open, { icon: "edit" });
}

/**
 * Lists the offers that caused a `discount_overlap` refusal.
 * @param {Problem} problem
 */
export function conflictList(problem) {
  /** @type {Conflict[]} */
  const conflicts = problem.members.conflicts ?? [];
  /** @param {Conflict} conflict */
  const entry = ({ id, seller_id, product_ids }) => {
    const path = `${id.startsWith("disc_") ? "discounts" : "coupons"}/${id}`;
    const about = h("div", h("code", id));
    // The link opens a new tab, so that the form is kept. `rel="opener"` passes the session on to that tab.
    const name = (/** @type {Promotion} */ { name }) =>
      h("a", { href: `#/${path}`, target: "_blank", rel: "opener" }, name);
    get(path).then((promotion) => fill(about, twoLines(name(promotion), period(promotion))), ignoreProblem);
    return h("li", about, productChips(product_ids.slice(0, CONFLICTS_SHOWN).map((id) => keyOf(id, seller_id))));
  };
  const unshown = conflicts.length - CONFLICTS_SHOWN;
  const more = unshown > 0 && h("li", t("{count} more", { count: unshown }));
  return conflicts.length > 0 && h("ul.conflicts", conflicts.slice(0, CONFLICTS_SHOWN).map(entry), more);
}

/**
 * What a dry run found that is allowed, but probably not meant. The reply has no `warnings` if the request repeats a
 * discount that already exists.
 * @param {Pick<Api["Discount"], "warnings">} unsaved
 */
export function warningList({ warnings }) {
  /** @param {Api["Warning"]} warning */
  const entry = ({ code, seller_id, product_ids }) =>
    h("p", label("warning", code, { seller_id, product_ids: product_ids.slice(0, CONFLICTS_SHOWN).join(", ") }));
  return !!warnings?.length && notice("warn", t("Check this before you save."), warnings.map(entry));
}

/**
 * Dialog options that send the request as a dry run first, so that conflicts are shown before saving.
 * @param {string} method
 * @param {string} path
 */
export const withDryRun = (method, path) => ({
  check: (/** @type {Values} */ values) => dryRun(path, values, method).then(() => noConflicts()),
  save: (/** @type {Values} */ values) => write(method, path, values),
  problemDetails: conflictList,
});

/**
 * A page's worth of fields, with the checks beside them.
 * @param {string} path
 * @param {string} action
 * @param {Fields} fields
 * @param {(unsaved: any) => Child} summarise
 */
export function creationForm(path, action, fields, summarise) {
  /** @param {Values} values */
  const save = async (values) => {
    const { id } = await post(path, values);
    toast(t("Saved"));
    go(`${path}/${id}`);
  };
  const check = (/** @type {Values} */ values) =>
    dryRun(path, values).then((unsaved) => [warningList(unsaved), noConflicts(summarise(unsaved))]);
  const idle = h(
    "p.muted",
    t("Once the form is filled in, conflicts with other promotions show here, before you save."),
  );
  return form({ fields, action, save, check, idle, problemDetails: conflictList }, (parts) => {
    const buttons = h("div.actions", parts.submit, linkButton(t("Cancel"), path));
    const checks = card(t("Checks"), h("div.padded.stack", parts.feedback, buttons));
    return h("div.with-side", h("div.card.padded", parts.fields), h("div.sticky", checks));
  });
}

/**
 * A choice among the venues that have not ended.
 * @param {import("../lib/fields.js").Options} options
 */
export async function venueField(options) {
  /** @type {Venue[]} */
  const venues = await getAll("venues", { from: new Date(now()).toISOString() }, 1000);
  const open = venues.filter((venue) => venue.status !== "ended" && manages(venue));
  const choices = [["", t("Choose a venue")], ...open.map(({ id, name }) => [id, name])];
  return selectField("venue_id", t("Venue"), choices, options);
}

/** @param {string | null | undefined} venueId */
export function venueLink(venueId) {
  if (!venueId) return undefined;
  const node = link(`venues/${venueId}`, venueId);
  get(`venues/${venueId}`).then((venue) => fill(node, venue.name), ignoreProblem);
  return node;
}

/** @param {Reduction} reduction */
export const reductionText = ({ amount_off, percent_off }) =>
  amount_off == null ? t("{percent}% off", { percent: percent_off }) : t("{amount} off", { amount: money(amount_off) });

/**
 * Such as "Spend ¥200.00, get ¥10.00 off".
 * @param {Api["DiscountType"]} type
 * @param {Reduction & {threshold: number}} tier
 */
export function tierText(type, tier) {
  const threshold = type === "quantity_percent" ? number(tier.threshold) : money(tier.threshold);
  return label("tier", type, { threshold, off: reductionText(tier) });
}

/** @param {string} used @param {string | false} limit */
export const outOf = (used, limit) => [used, limit && h("small", ` / ${limit}`)];

/** @param {{seller_id?: string | null}} owned */
export const ownerOf = ({ seller_id }) => seller_id ?? t("Platform");

/**
 * The columns of a list of promotions, around those of its kind.
 * @template {Omit<Promotion, "ends_at"> & Pick<Coupon, "ends_at">} Row
 * @param {string} path
 * @param {Column<Row>[]} own
 * @returns {Column<Row>[]}
 */
export const promotionColumns = (path, own) => [
  {
    title: t("Name"),
    cell: (row) => twoLines(link(`${path}/${row.id}`, row.name), "seller_id" in row && ownerOf(row)),
  },
  { title: t("Status"), cell: (row) => statusBadge(row.status) },
  ...own,
  { title: t("When"), cell: period },
];

/**
 * The products of a discount or a venue.
 * @param {string} path
 * @param {{fields: (() => Fields) | false, mayRemove: (product: ProductKey) => boolean, advice: string}} options
 */
export function promotedProducts(path, { fields, mayRemove, advice }) {
  const add = () => {
    const [title, action, done] = [t("Add products"), t("Add"), t("Added")];
    formDialog({ title, action, done, fields: fields ? fields() : [], ...withDryRun("POST", `${path}/products`) });
  };
  /** @param {ProductKey} product */
  const remove = ({ seller_id, product_id }) =>
    formDialog({
      title: t("Take {name} out?", { name: product_id }),
      lead: t("Orders that are placed keep their prices."),
      action: t("Take out"),
      danger: true,
      save: () => write("DELETE", `${path}/products/${seller_id}/${product_id}`),
    });
  /** @type {Column<Api["PromotedProduct"]>[]} */
  const columns = [
    { title: t("Product"), cell: (product) => productCell(product) },
    { title: t("When"), cell: period },
    { title: t("Now"), cell: ({ active }) => (active ? badge(t("In effect"), "good") : badge(t("Not in effect"))) },
    actionsColumn((product) => mayRemove(product) && button(t("Take out"), () => remove(product), { kind: "quiet" })),
  ];
  const rows = list(`${path}/products`, {}, columns, emptyState("box", t("No products yet"), advice));
  return card(t("Products"), rows, fields && button(t("Add products"), add, { icon: "plus" }));
}
