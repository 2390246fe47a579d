// One flash sale: its live figures and its items.

import { get, post } from "../lib/api.js";
import { meter } from "../lib/charts.js";
import { formDialog } from "../lib/dialog.js";
import { everySecond, fill, h } from "../lib/dom.js";
import { countField, moneyField } from "../lib/fields.js";
import { number, t } from "../lib/i18n.js";
import { money } from "../lib/money.js";
import { ignoreProblem } from "../lib/problems.js";
import { isManager, isRole, manages } from "../lib/session.js";
import { actionsColumn, list } from "../lib/table.js";
import { countdown, period } from "../lib/time.js";
import { asyncContent, button, card, emptyState, link, linkButton, notice, statusBadge } from "../lib/ui.js";
import { liveView } from "../parts/live.js";
import { productCell, productsField } from "../parts/products.js";
import { lifecycleButtons, withDryRun } from "../parts/promotions.js";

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
    button(t("Add an item"), () => addItemDialog(path), { icon: "plus", kind });
  const empty = emptyState(
    "bolt",
    t("No items yet"),
    t("An item sets some of a product's stock aside, at a flash price."),
    add("primary"),
  );
  return {
    title: sale.name,
    badge: status,
    lead: [period(sale), timeLeft],
    actions: isRole("admin") && lifecycleButtons(path, sale),
    body: [
      chosen &&
        notice(
          "info",
          t("The figures are for {name} alone.", { name: chosen.product_id }),
          h("p", link(path, t("Show the whole sale"))),
        ),
      live,
      card(t("Items"), list(`${path}/items`, {}, itemColumns(watched), empty), hasItems && add(undefined)),
    ],
  };
}

/** @param {FlashSale} sale */
const timeToGo = ({ status, starts_at, ends_at }) =>
  status === "scheduled"
    ? t("opens in {time}", { time: countdown(starts_at) })
    : t("ends in {time}", { time: countdown(ends_at) });

/**
 * @param {(show: (item: FlashItem) => Child) => (item: FlashItem) => Child} watched
 * @returns {Column<FlashItem>[]}
 */
const itemColumns = (watched) => [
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
  actionsColumn(itemButtons),
];

/** @param {FlashItem} item */
function itemButtons(item) {
  const path = `flash-items/${item.id}`;
  const raise = () =>
    formDialog({
      title: t("Add units"),
      lead: t("They are taken from the product's available stock."),
      fields: [countField("add", t("Units"), { wide: true })],
      action: t("Add"),
      save: (more) => post(`${path}/quantity`, more),
      done: t("Added"),
    });
  const alone = `flash-sales/${item.sale_id}?item_id=${item.id}`;
  return [
    !isRole("storefront") && linkButton(t("Watch this item"), alone, { icon: "search", kind: "quiet", iconOnly: true }),
    manages(item) &&
      item.status !== "ended" &&
      button(t("Add units"), raise, { icon: "plus", kind: "quiet", iconOnly: true }),
    manages(item) && lifecycleButtons(path, item, { compact: true }),
  ];
}

/** @param {string} path */
const addItemDialog = (path) =>
  formDialog({
    title: t("Add an item"),
    fields: [
      productsField({ only: true }),
      moneyField("price", t("Flash price")),
      countField("quantity", t("Units")),
      countField("limit_per_buyer", t("Limit for each buyer"), { value: 1 }),
      moneyField("shipping", t("Shipping"), { optional: true }),
    ],
    action: t("Add"),
    done: t("Added"),
    ...withDryRun("POST", `${path}/items`),
  });
