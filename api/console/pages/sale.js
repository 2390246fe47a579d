// One flash sale: its live figures and its items.

import { get, post } from "../lib/api.js";
import { meter } from "../lib/charts.js";
import { formDialog, openDialog } from "../lib/dialog.js";
import { everySecond, fill, h } from "../lib/dom.js";
import { countField, moneyField, remark } from "../lib/fields.js";
import { label, number, t } from "../lib/i18n.js";
import { money } from "../lib/money.js";
import { ignoreProblem } from "../lib/problems.js";
import { isManager, isRole, manages } from "../lib/session.js";
import { actionsColumn, list } from "../lib/table.js";
import { countdown, period } from "../lib/time.js";
import { asyncContent, button, card, dotted, emptyState, link, linkButton, notice, statusBadge } from "../lib/ui.js";
import { pendingCard } from "../parts/applications.js";
import { historyCard, historyList, maySeeHistory } from "../parts/history.js";
import { liveView } from "../parts/live.js";
import { productsField } from "../parts/picker.js";
import { productCell } from "../parts/products.js";
import { hasStarted, lifecycleButtons } from "../parts/promotions.js";
import { approvalOptions, editing, withDryRun } from "../parts/saving.js";
import { saleFields } from "./sales.js";

/** How many items' rows are kept up to date. A sale can have thousands. */
const ITEMS_WATCHED = 50;

/** @param {PageContext} visit @returns {Promise<Page>} */
export async function salePage({ ids: [id], query, signal }) {
  const path = `flash-sales/${id}`;
  const itemId = query.get("item_id");
  /** @type {Api["FlashSaleWithItems"]} */
  let sale = await get(path);
  const hasItems = sale.items.length > 0;
  // The figures load separately, so that the sale can be paused even when they cannot be read.
  const live = hasItems && !isRole("storefront") && asyncContent(() => liveView(id, itemId, signal));
  const chosen = sale.items.find((item) => item.id === itemId);
  const [status, timeLeft] = [h("span"), h("span")];
  /**
   * What redraws each item's changing cells.
   * @type {Map<string, ((item: FlashItem) => void)[]>}
   */
  const watchers = new Map();

  everySecond(signal, async () => {
    fill(status, statusBadge(sale.status));
    fill(timeLeft, sale.status !== "ended" && ` · ${timeToGo(sale)}`);
    const reads = Promise.all([get(path), get(`${path}/items`, { limit: ITEMS_WATCHED })]);
    const [latest, items] = (await reads.catch(ignoreProblem)) ?? [sale];
    sale = latest;
    for (const item of items?.data ?? []) for (const redraw of watchers.get(item.id) ?? []) redraw(item);
  });

  /** @param {(item: FlashItem) => Child} show */
  const watched = (show) => (/** @type {FlashItem} */ item) => {
    const cell = h("div", show(item));
    watchers.set(item.id, [...(watchers.get(item.id) ?? []), (latest) => fill(cell, show(latest))]);
    return cell;
  };
  const add = (/** @type {"primary" | undefined} */ kind) =>
    isManager() &&
    sale.status !== "ended" &&
    button(t("Add an item"), () => addItemDialog(sale), { icon: "plus", kind });
  const empty = emptyState(
    "bolt",
    t("No items yet"),
    t("An item sets some of a product's stock aside, at a flash price."),
    add("primary"),
  );
  return {
    title: sale.name,
    badge: status,
    lead: [dotted(label("enrolment", sale.enrolment), period(sale)), timeLeft],
    actions: isRole("admin") &&
      sale.status !== "ended" && [
        button(t("Edit"), () => editSaleDialog(sale), { icon: "edit" }),
        lifecycleButtons(path, sale),
      ],
    body: [
      chosen &&
        notice(
          "info",
          t("The figures are for {name} alone.", { name: chosen.product_id }),
          h("p", link(path, t("Show the whole sale"))),
        ),
      live,
      pendingCard({ sale_id: id }),
      card(t("Items"), list(`${path}/items`, {}, itemColumns(sale, watched), empty), hasItems && add(undefined)),
      historyCard(path, {}),
    ],
  };
}

/** @param {FlashSale} sale */
const timeToGo = ({ status, starts_at, ends_at }) =>
  status === "scheduled"
    ? t("opens in {time}", { time: countdown(starts_at) })
    : t("ends in {time}", { time: countdown(ends_at) });

/** @param {FlashSale} sale */
const editSaleDialog = (sale) =>
  formDialog({
    title: t("Edit flash sale"),
    lead: hasStarted(sale) && t("It has opened, so its start, time to pay and quiz stay."),
    ...editing(`flash-sales/${sale.id}`, sale, saleFields(sale)),
  });

/**
 * @param {FlashSale} sale
 * @param {(show: (item: FlashItem) => Child) => (item: FlashItem) => Child} watched
 * @returns {Column<FlashItem>[]}
 */
const itemColumns = (sale, watched) => [
  { title: t("Product"), cell: (item) => productCell(item) },
  { title: t("Status"), cell: watched(({ status }) => statusBadge(status)) },
  { title: t("Flash price"), numeric: true, cell: ({ price }) => money(price) },
  { title: t("Limit"), numeric: true, cell: (item) => number(item.limit_per_buyer) },
  {
    title: t("Units"),
    cell: watched(({ sold, held, left, refunded }) => [
      meter({ sold, held, left }),
      h("small", t("{sold} sold · {held} held · {left} left", { sold, held, left })),
      refunded > 0 && h("small", " · ", t("{count} refunded", { count: refunded })),
    ]),
  },
  actionsColumn((item) => itemButtons(sale, item)),
];

/** @param {FlashSale} sale @param {FlashItem} item */
function itemButtons({ id, enrolment }, item) {
  const path = `flash-items/${item.id}`;
  const raise = () =>
    formDialog({
      title: t("Add units"),
      lead: t("They are taken from the product's available stock."),
      fields: [countField("add", t("Units"), { wide: true })],
      save: (more) => post(`${path}/quantity`, more),
      ...approvalOptions(enrolment, t("Add"), t("Added")),
    });
  const edit = async () => {
    /** @type {FlashItem} */
    const latest = await get(path);
    formDialog({
      title: t("Edit “{name}”", { name: latest.name }),
      ...editing(path, latest, termFields(latest)),
      ...approvalOptions(enrolment, t("Save"), t("Saved")),
    });
  };
  const showHistory = () =>
    openDialog(t("History"), (close) => [historyList(path), h("footer", button(t("Done"), close))], { wide: true });
  const style = /** @type {const} */ ({ kind: "quiet", iconOnly: true });
  const alone = `flash-sales/${id}?item_id=${item.id}`;
  return [
    !isRole("storefront") && linkButton(t("Watch this item"), alone, { icon: "search", ...style }),
    maySeeHistory(item) && button(t("History of this item"), showHistory, { icon: "history", ...style }),
    manages(item) &&
      item.status !== "ended" && [
        button(t("Edit this item"), edit, { icon: "edit", ...style }),
        button(t("Add units"), raise, { icon: "plus", ...style }),
        lifecycleButtons(path, item, { compact: true }),
      ],
  ];
}

/** @param {FlashItem} [item] */
function termFields(item) {
  const isOnSale = hasStarted(item);
  const when = () => !isOnSale;
  return [
    isOnSale && remark(t("It is on sale, so it keeps its price and its shipping.")),
    moneyField("price", t("Flash price"), { value: item?.price, when }),
    countField("quantity", t("Units"), { value: item?.quantity }),
    countField("limit_per_buyer", t("Limit for each buyer"), { value: item?.limit_per_buyer ?? 1 }),
    moneyField("shipping", t("Shipping"), { value: item?.shipping || null, optional: true, ifEmpty: 0, when }),
  ];
}

/** @param {FlashSale} sale */
const addItemDialog = ({ id, enrolment }) =>
  formDialog({
    title: t("Add an item"),
    fields: [productsField({ only: true }), ...termFields()],
    ...withDryRun("POST", `flash-sales/${id}/items`),
    ...approvalOptions(enrolment, t("Add"), t("Added")),
  });
