import { post, sendQuery, write } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { countField, radioField } from "../lib/fields.js";
import { edited } from "../lib/form.js";
import { label, number, t } from "../lib/i18n.js";
import { money } from "../lib/money.js";
import { manages } from "../lib/session.js";
import { period } from "../lib/time.js";
import { asyncContent, badge, button, card, emptyState, facts, figure, link, twoLines, withSide } from "../lib/ui.js";
import { readAsOf } from "../parts/as-of.js";
import { productPath } from "../parts/products.js";
import { tierText } from "../parts/promotions.js";
import { mayDefine, productFields, stockMeter } from "./products.js";

/** @param {PageContext} visit @returns {Promise<Page>} */
export async function productPage(visit) {
  const [seller_id, product_id] = visit.ids;
  const path = productPath({ seller_id, product_id });
  const asOf = await readAsOf(path, visit);
  /** @type {Product} */
  const product = asOf.resource;
  const hasStock = product.kind === "physical";
  const { name, price, floor_price, listed } = product;
  const shown = { name, price, floor_price, coins_granted: fixedCoins(product), period: product.period, listed };
  const edit = () =>
    formDialog({
      title: t("Edit product"),
      fields: productFields({ ...shown, kind: product.kind }),
      action: t("Save"),
      save: (fields) => write("PATCH", path, edited(shown, fields)),
      done: t("Saved"),
    });
  const details = facts([
    [t("Price"), money(product.price)],
    [t("Floor price"), product.floor_price != null && money(product.floor_price)],
    [t("Kind"), label("productKind", product.kind)],
    [t("Coins granted"), !!product.coins_granted && money(product.coins_granted)],
    [t("Renews every"), product.period && label("period", product.period)],
    [t("Seller"), link(`products?seller_id=${seller_id}`, seller_id)],
    [t("Supplier"), product.supplier_id],
  ]);
  const offer =
    !asOf.isPast &&
    card(
      t("Discount now"),
      asyncContent(() => runningDiscount({ seller_id, product_id })),
    );
  return {
    title: product.name,
    badge: product.listed ? badge(t("Listed"), "good") : badge(t("Delisted")),
    lead: `${seller_id} / ${product_id}`,
    actions: [
      asOf.button,
      !asOf.isPast &&
        manages(product) && [
          mayDefine(product.kind) && button(t("Edit"), edit, { icon: "edit" }),
          hasStock && button(t("Adjust stock"), () => stockDialog(path), { icon: "box", kind: "primary" }),
        ],
    ],
    body: [asOf.banner, withSide([hasStock && stockCard(product.stock), offer], card(t("Details"), details))],
  };
}

/**
 * What a top-up grants, unless that follows its price.
 * @param {Product} product
 */
const fixedCoins = ({ coins_granted, coins_follow_price, price }) =>
  (coins_follow_price ?? coins_granted === price) ? null : coins_granted;

/** @param {Api["Stock"]} stock */
function stockCard(stock) {
  const figures = h(
    "div.figures.bare",
    figure(t("Sold"), number(stock.sold), { series: "sold" }),
    figure(t("Reserved"), number(stock.reserved), { series: "held" }),
    figure(t("In flash sales"), number(stock.in_flash_sales), { series: "flash" }),
    figure(t("Available"), number(stock.available), { series: "left" }),
  );
  return card(t("Stock"), h("div.padded.stack", figures, stockMeter(stock)));
}

/** @param {ProductKey} product */
async function runningDiscount(product) {
  /** @type {Api["RunningDiscount"] | null | undefined} */
  const discount = (await sendQuery("offers", { products: [product] })).data[0]?.discount;
  if (!discount) return emptyState("tag", t("No discount covers it now"));
  const tiers = discount.tiers.map((tier) => h("div", tierText(discount.type, tier)));
  return h(
    "ul.rows",
    h("li", twoLines(link(`discounts/${discount.id}`, discount.name), period(discount)), h("div", tiers)),
  );
}

/** @param {string} path */
const stockDialog = (path) =>
  formDialog({
    title: t("Adjust stock"),
    fields: [
      radioField("how", t("Change"), [
        ["add", t("Put units in")],
        ["remove", t("Take units out")],
        ["set", t("Set what is available")],
      ]),
      countField("units", t("Units"), { least: 0, wide: true }),
    ],
    action: t("Save"),
    save: ({ how, units }) =>
      post(`${path}/stock`, how === "set" ? { set_available: units } : { add: how === "add" ? units : -units }),
    done: t("Saved"),
  });
