import { dryRun, get, getAll, post } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { h, saveFile } from "../lib/dom.js";
import { countField, idField, listField } from "../lib/fields.js";
import { label, number, t } from "../lib/i18n.js";
import { money } from "../lib/money.js";
import { isRole, manages } from "../lib/session.js";
import { actionsColumn, list } from "../lib/table.js";
import { period } from "../lib/time.js";
import { button, card, copyable, emptyState, facts, figure, statusBadge, withSide } from "../lib/ui.js";
import { warningList } from "../parts/checks.js";
import { historyCard } from "../parts/history.js";
import { keyOf, productChips } from "../parts/products.js";
import { lifecycleButtons, linkByName, ownerOf, timeFacts } from "../parts/promotions.js";
import { editLink } from "../parts/saving.js";
import { targetingFacts } from "../parts/targeting.js";
import { couponText, issuedOf } from "./coupons.js";

const MAX_CODES_AT_ONCE = 10_000;

/** @param {PageContext} visit @returns {Promise<Page>} */
export async function couponPage({ ids: [id] }) {
  const path = `coupons/${id}`;
  /** @type {Coupon} */
  const coupon = await get(path);
  const isOpen = coupon.status !== "ended";
  const main = [manages(coupon) && batchesCard(path, isOpen), historyCard(path, coupon)].filter(Boolean);
  const figures = h(
    "div.figures",
    figure(t("Issued"), issuedOf(coupon)),
    figure(t("Uses"), number(coupon.uses)),
    figure(t("Taken off"), money(coupon.spent)),
  );
  return {
    title: coupon.name,
    badge: statusBadge(coupon.status),
    lead: [`${couponText(coupon)} · `, period(coupon)],
    actions: isOpen && [
      (manages(coupon) || isRole("storefront")) && grantButton(path, coupon),
      manages(coupon) && [editLink(path), lifecycleButtons(path, coupon)],
    ],
    body: [figures, main.length > 0 ? withSide(main, detailsCard(coupon)) : detailsCard(coupon)],
  };
}

/** @param {Coupon} coupon */
function detailsCard(coupon) {
  const products = coupon.product_ids.map((id) => keyOf(id, coupon.seller_id));
  const details = facts([
    [t("Owner"), ownerOf(coupon)],
    [t("Venue"), linkByName("venues", coupon.venue_id)],
    [t("Shared code"), coupon.code && copyable(coupon.code)],
    [t("Limit for each buyer"), coupon.limit_per_buyer != null && number(coupon.limit_per_buyer)],
    [t("The platform bears"), `${number(coupon.platform_funded_percent)}%`],
    [t("The spend counts"), coupon.threshold > 0 && label("thresholdOn", coupon.threshold_on)],
    [t("On product listings"), !coupon.code && (coupon.advertised ? t("Yes") : t("No"))],
    [t("Products"), products.length > 0 && productChips(products)],
    ...targetingFacts(coupon),
    ...timeFacts(coupon),
    [t("Id"), copyable(coupon.id)],
  ]);
  return card(t("Details"), details);
}

/** @param {string} path @param {Coupon} coupon */
function grantButton(path, { segments }) {
  const title = t("Grant to a buyer");
  const save = (/** @type {Values} */ claim) => post(`${path}/claims`, claim);
  const open = () =>
    formDialog({
      title,
      fields: [
        idField("buyer_id", t("Buyer"), { wide: true }),
        segments.length > 0 &&
          listField("segments", t("The buyer's segments"), { wide: true, placeholder: segments.join(", ") }),
      ],
      action: t("Grant"),
      save,
      done: t("Granted"),
    });
  return button(title, open, { icon: "gift" });
}

/** @param {string} title @param {string} path */
const codesDialog = (title, path) =>
  formDialog({
    title,
    fields: [countField("count", t("How many codes"), { value: 100, most: MAX_CODES_AT_ONCE, wide: true })],
    action: t("Make codes"),
    check: async (codes) => warningList(await dryRun("POST", path, codes)),
    save: (codes) => post(path, codes),
    done: t("The codes are ready to download"),
  });

/** @param {CodeBatch} batch */
function batchButtons({ id, status }) {
  const path = `code-batches/${id}`;
  const download = async () => {
    const codes = await getAll(`${path}/codes`);
    saveFile(new Blob([`${codes.join("\r\n")}\r\n`], { type: "text/plain" }), `${id}.txt`);
  };
  const more = () => codesDialog(t("Make more codes"), `${path}/codes`);
  return [
    button(t("Download"), download, { icon: "download", kind: "quiet", iconOnly: true }),
    status !== "ended" && button(t("Make more codes"), more, { icon: "plus", kind: "quiet", iconOnly: true }),
    lifecycleButtons(path, { name: id, status }, { compact: true }),
  ];
}

/** @param {string} path @param {boolean} isOpen */
function batchesCard(path, isOpen) {
  /** @type {Column<CodeBatch>[]} */
  const columns = [
    { title: t("Batch"), cell: ({ id }) => h("code", id) },
    { title: t("Status"), cell: ({ status }) => statusBadge(status) },
    { title: t("Codes"), numeric: true, cell: ({ total }) => number(total) },
    actionsColumn(batchButtons),
  ];
  const empty = emptyState(
    "ticket",
    t("No codes yet"),
    t("Make a batch of codes that each work once, and hand them out."),
  );
  const create = button(t("New batch"), () => codesDialog(t("New batch"), `${path}/code-batches`), { icon: "plus" });
  return card(t("Code batches"), list(`${path}/code-batches`, {}, columns, empty), isOpen && create);
}
