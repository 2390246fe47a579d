// In the demo: what a buyer's app would show. This file has the flash sale, from the countdown to the payment.

import { get, getAll, post, withQuery } from "../lib/api.js";
import { meter } from "../lib/charts.js";
import { formDialog } from "../lib/dialog.js";
import { everySecond, fill, h } from "../lib/dom.js";
import { idField, selectField, textField } from "../lib/fields.js";
import { search } from "../lib/form.js";
import { label, t } from "../lib/i18n.js";
import { icon } from "../lib/icons.js";
import { money } from "../lib/money.js";
import { ignoreProblem } from "../lib/problems.js";
import { currentPath, go } from "../lib/router.js";
import { now } from "../lib/session.js";
import { countdown } from "../lib/time.js";
import { button, card, emptyState, linkButton, statusBadge, tabs } from "../lib/ui.js";
import { receipt } from "../parts/price.js";
import { productName } from "../parts/products.js";
import { storeView } from "./buyer-store.js";

const ITEMS_SHOWN = 20;

/** @param {PageContext} visit @returns {Promise<Page>} */
export async function buyerPage(visit) {
  const isStore = visit.query.get("view") === "store";
  const views = tabs(t("Buyer's page"), [
    { path: "buyer", title: t("Flash sale"), isCurrent: !isStore },
    { path: "buyer?view=store", title: t("Store"), isCurrent: isStore },
  ]);
  return {
    title: t("Buyer's page"),
    lead: t("Buy as a shopper would. Payments go to the sandbox, and no money moves."),
    body: [views, await (isStore ? storeView(visit) : saleView(visit))],
  };
}

/** @param {PageContext} visit */
async function saleView({ query, signal }) {
  /** @type {FlashSale[]} */
  const sales = (await getAll("flash-sales", { from: new Date(now()).toISOString() }, 1000)).filter(
    (sale) => sale.status !== "ended",
  );
  if (sales.length === 0) {
    const empty = emptyState(
      "bag",
      t("No sale is open or coming"),
      t("Create a flash sale with an item, then come back."),
      linkButton(t("Flash sales"), "flash-sales"),
    );
    return h("div.card", empty);
  }
  const saleId = query.get("sale_id") ?? sales.find((sale) => sale.status === "running")?.id;
  const choices = [
    selectField(
      "sale_id",
      t("Flash sale"),
      sales.map(({ id, name }) => [id, name]),
      { value: saleId },
    ),
    idField("buyer_id", t("Buy as"), { value: query.get("buyer_id") ?? "shopper-1" }),
  ];
  const orderId = query.get("order_id");
  let watching = new AbortController();
  const [bar, screen] = search(choices, (chosen) => {
    watching.abort();
    watching = new AbortController();
    const until = AbortSignal.any([signal, watching.signal]);
    const isOrdering = orderId && chosen.sale_id === saleId && chosen.buyer_id === query.get("buyer_id");
    return h("div.phone", isOrdering ? checkout(orderId, chosen, until) : saleScreen(chosen, until));
  });
  const steps = [
    t("Wait for the countdown."),
    t("Buy, and answer the quiz if there is one."),
    t("Pay before the time runs out."),
    t("Open the order to read its timeline."),
  ];
  const guide = card(t("Try it"), [
    bar,
    h(
      "ol.steps",
      steps.map((step) => h("li", step)),
    ),
  ]);
  return h("div.demo", guide, screen);
}

/**
 * @param {Child} title
 * @param {string} caption
 * @param {string | false} until
 */
const banner = (title, caption, until) => [
  h("h2", icon("bolt"), title),
  h("p", caption),
  until && h("strong", { role: "timer" }, countdown(until)),
];

/** @param {Values} chosen @param {AbortSignal} signal */
function saleScreen(chosen, signal) {
  const path = `flash-sales/${chosen.sale_id}`;
  const [header, itemList] = [h("header"), h("ul.sale-items", { "aria-busy": "true" })];
  /** @type {Map<string, ReturnType<typeof itemRow>>} */
  const shown = new Map();
  /** @param {[FlashSale, Paged<FlashItem>]} replies */
  const show = ([{ name, status, starts_at, ends_at }, items]) => {
    const caption =
      status === "scheduled" ? t("Opens in") : status === "running" ? t("Ends in") : label("status", status);
    fill(header, banner(name, caption, status !== "ended" && (status === "scheduled" ? starts_at : ends_at)));
    if (items.data.length === 0) fill(itemList, h("li", emptyState("bag", t("No items yet"))));
    else if (shown.size === 0) fill(itemList);
    for (const item of items.data) {
      const row = shown.get(item.id) ?? itemRow(item, chosen);
      if (!shown.has(item.id)) itemList.append(row.node);
      shown.set(item.id, row);
      row.update(item);
    }
    itemList.removeAttribute("aria-busy");
  };
  everySecond(signal, () =>
    Promise.all([get(path), get(`${path}/items`, { limit: ITEMS_SHOWN })]).then(show, ignoreProblem),
  );
  return [header, itemList];
}

/** @param {FlashItem} item @param {Values} chosen */
function itemRow(item, chosen) {
  const [stock, buyButton] = [h("div"), button(t("Buy now"), () => buy(item, chosen), { kind: "primary" })];
  const about = h("div", h("strong", item.name), h("b", money(item.price)), stock);
  /** @param {FlashItem} latest */
  const update = (latest) => {
    item = latest;
    const { left, held, sold, status } = item;
    fill(stock, meter({ flash: sold + held, unsold: left }), h("small", t("{count} left", { count: left })));
    buyButton.disabled = status !== "running" || left === 0;
    fill(buyButton, status !== "running" ? label("status", status) : left ? t("Buy now") : t("Sold out"));
  };
  return { node: h("li", h("span.emblem", icon("bag")), about, buyButton), update };
}

/** @param {FlashItem} item @param {Values} chosen */
async function buy({ id, code, quiz_seconds }, chosen) {
  const { buyer_id } = chosen;
  /** @param {Values} [quiz] */
  const purchase = (quiz) => post(`flash-items/${id}/purchases`, { buyer_id, code, quantity: 1, quiz });
  const next = (/** @type {Order} */ order) => withQuery(currentPath(), { ...chosen, order_id: order.id });
  if (quiz_seconds == null) return go(next(await purchase()));
  /** @type {Api["QuizChallenge"]} */
  const { challenge, question } = await post(`flash-items/${id}/quiz`, { buyer_id });
  const hint = t("An answer counts after {count} {second|seconds}.", { count: quiz_seconds });
  formDialog({
    title: t("One quick question"),
    fields: [textField("answer", `${question} = ?`, { wide: true, hint, attributes: { inputmode: "numeric" } })],
    action: t("Buy now"),
    save: ({ answer }) => purchase({ challenge, answer }),
    next,
  });
}

/**
 * @param {string} orderId
 * @param {Values} chosen
 * @param {AbortSignal} signal
 */
function checkout(orderId, chosen, signal) {
  const path = `orders/${encodeURIComponent(orderId)}`;
  const [header, panel] = [h("header"), h("div.padded.stack", { "aria-busy": "true" })];
  let status = "";
  const pay = async () => {
    await post(`${path}/payments`, { provider: "sandbox" });
    show(await post(`../demo/${path}/pay`));
  };
  /** @param {Order} order */
  const show = (order) => {
    const isUnpaid = order.status === "awaiting_payment";
    fill(
      header,
      banner(t("Your order"), isUnpaid ? t("Pay within") : label("status", order.status), isUnpaid && order.expires_at),
    );
    if (order.status === status) return;
    status = order.status;
    const payText = t("Pay {amount} in the sandbox", { amount: money(order.amount_due) });
    fill(
      panel,
      h("div.split", h("strong", productName(order.lines[0])), statusBadge(status)),
      receipt(order),
      isUnpaid && button(payText, pay, { kind: "primary" }),
      linkButton(t("Open the order"), path),
      linkButton(t("Back to the sale"), withQuery(currentPath(), chosen), { kind: "quiet" }),
    );
    panel.removeAttribute("aria-busy");
  };
  everySecond(signal, () => get(path).then(show, ignoreProblem));
  return [header, panel];
}
