// Tables, and lists that come a page at a time.

import { get } from "./api.js";
import { h } from "./dom.js";
import { t } from "./i18n.js";
import { asyncContent, button, emptyState } from "./ui.js";

const PAGE_ROWS = 50;

/** @template Row @typedef {(Column<Row> | false)[]} Columns */

/**
 * @template Row
 * @param {Columns<Row>} columns
 * @param {Row[]} rows
 */
function rowsOf(columns, rows) {
  return rows.map((row) =>
    h(
      "tr",
      columns.map((column) => column && h(`td.${column.numeric ? "numeric" : ""}`, column.cell(row))),
    ),
  );
}

/**
 * @template Row
 * @param {Columns<Row>} columns
 * @param {Row[]} rows
 */
export function table(columns, rows) {
  /** @param {Column<Row>} column */
  const heading = ({ title, numeric }) =>
    h(`th.${numeric ? "numeric" : ""}`, { scope: "col" }, title || h("span.unseen", t("Actions")));
  const head = h(
    "thead",
    h(
      "tr",
      columns.map((column) => column && heading(column)),
    ),
  );
  return h("div.table", h("table", head, h("tbody", rowsOf(columns, rows))));
}

/**
 * The last column, of buttons.
 * @template Row
 * @param {(row: Row) => Child} buttons
 * @returns {Column<Row>}
 */
export const actionsColumn = (buttons) => ({ title: "", numeric: true, cell: (row) => h("div.actions", buttons(row)) });

/**
 * @template Row
 * @param {string} path
 * @param {Values} query
 * @param {Columns<Row>} columns
 * @param {Child} empty
 */
export function list(path, query, columns, empty) {
  /** @param {string | null | undefined} cursor @returns {Promise<Paged<Row>>} */
  const readPage = (cursor) => get(path, { ...query, cursor, limit: PAGE_ROWS });
  return asyncContent(async () => {
    let page = await readPage(null);
    if (page.data.length === 0) return empty;
    const node = table(columns, page.data);
    const showMore = async () => {
      page = await readPage(page.next_cursor);
      node.querySelector("tbody")?.append(...rowsOf(columns, page.data));
      more.hidden = !page.next_cursor;
    };
    const more = h("div.more", { hidden: !page.next_cursor }, button(t("Show more"), showMore));
    return [node, more];
  });
}

export const noMatches = () => emptyState("search", t("Nothing matches"), t("Change or clear the filters."));

/**
 * What a search shows for no rows: `empty` only if nothing was filtered out.
 * @param {Values} filters
 * @param {Child} empty
 */
export const unlessFiltered = (filters, empty) => (Object.keys(filters).length ? noMatches() : empty);
