import { h } from "../lib/dom.js";
import { selectField } from "../lib/fields.js";
import { search } from "../lib/form.js";
import { choicesOf, t } from "../lib/i18n.js";
import { noMatches } from "../lib/table.js";
import { emptyState } from "../lib/ui.js";
import { applicationList } from "../parts/applications.js";
import { sellerFilter } from "../parts/products.js";

/** @param {PageContext} visit @returns {Page} */
export function applicationsPage({ query }) {
  const statuses = [...choicesOf("applicationStatus"), ["all", t("All")]];
  const kinds = [["", t("All")], ...choicesOf("applicationKind")];
  const filters = [
    sellerFilter(query),
    selectField("status", t("Status"), statuses, { value: query.get("status") ?? "pending" }),
    selectField("kind", t("Kind"), kinds, { optional: true, value: query.get("kind") }),
  ];
  const advice = t("Sellers apply to join venues and flash sales, and to set a category, brand or tags.");
  const results = search(filters, ({ status, ...others }) => {
    const isUnfiltered = status === "pending" && Object.keys(others).length === 0;
    const empty = isUnfiltered ? emptyState("inbox", t("Nothing is awaiting approval"), advice) : noMatches();
    return applicationList({ ...others, status: status === "all" ? null : status }, empty);
  });
  return {
    title: t("Applications"),
    lead: t("An application changes no price and takes no stock until an admin approves it."),
    body: h("div.card", results),
  };
}
