//! Orders, refunds and settlements as CSV, streamed one page of the list at a time.

use std::io;

use axum::body::Body;
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use tillroll_commands::World;
use tillroll_events::log::Position;
use tillroll_events::{Money, OfferId, OrderId, RefundStatus, SellerId, Switch};
use tillroll_projections::queries::{self, OrderRefund};
use tillroll_projections::{OrderLine, OrderView, Page, Settlement};

use super::orders::{OrderSearch, as_seen_by};
use super::settlements::{FinanceCall, SettlementSearch};
use super::{Routes, routes};
use crate::http::{After, Download, Problem, Query};
use crate::sheets::{CsvWriter, Field};

const ROWS_PER_PAGE: u32 = 500;

pub fn routes() -> Routes {
    routes! {
        GET "/v1/exports/orders" => orders, "exportOrders", "Download orders as CSV", refuses [degraded];
        GET "/v1/exports/refunds" => refunds, "exportRefunds", "Download refunds as CSV", refuses [degraded];
        GET "/v1/exports/settlements" => settlements, "exportSettlements", "Download settlements as CSV",
            refuses [degraded];
    }
}

type Columns<T> = &'static [(&'static str, fn(&T) -> Field)];
type ExportResult = Result<Download, Problem>;

const ORDERS: Columns<OrderView> = &[
    ("id", |order| Field::text(order.id)),
    ("placed_at", |order| Field::Time(Some(order.placed_at))),
    ("paid_at", |order| Field::Time(order.paid_at)),
    ("status", |order| Field::text(order.status)),
    ("buyer_id", |order| Field::text(&order.buyer_id)),
    ("reference", |order| Field::optional(order.reference.as_ref())),
    ("lines", |order| Field::Text(Vec::from_iter(order.lines.iter().map(line)).join(", "))),
    ("currency", |order| Field::text(order.currency)),
    ("subtotal", |order| Field::Money(order.subtotal)),
    ("discount", |order| Field::Money(order.discount)),
    ("shipping", |order| Field::Money(order.shipping)),
    ("total", |order| Field::Money(order.total)),
    ("coins", |order| Field::Money(order.coins)),
    ("paid", |order| Field::Money(order.paid)),
    ("refunded", |order| Field::Money(order.refunded)),
    ("line_names", line_names),
    ("list_value", |order| list_value(order).map_or(Field::text(""), Field::Money)),
    ("price_list_discount", |order| Field::Money(order.lines.iter().map(price_list_discount).sum())),
    ("segments", |order| {
        Field::Text(Vec::from_iter(order.segments.iter().map(ToString::to_string)).join(" | "))
    }),
];

fn line(OrderLine { priced, .. }: &OrderLine) -> String {
    format!("{}:{} x{}", priced.seller_id, priced.product_id, priced.quantity)
}

/// A line whose name was not recorded is given by its product's id.
fn line_names(order: &OrderView) -> Field {
    let names =
        order.lines.iter().map(|line| line.priced.name.as_deref().unwrap_or(line.priced.product_id.as_str()));
    Field::Text(Vec::from_iter(names).join(" | "))
}

/// What the lines cost at the catalogue's prices. `None` if a gift's or a flash purchase's was not recorded.
fn list_value(order: &OrderView) -> Option<Money> {
    let value = |OrderLine { priced, .. }: &OrderLine| {
        let is_marked_down = priced.gift || order.flash_item_id.is_some();
        priced.list_price.or((!is_marked_down).then_some(priced.unit_price))?.times(priced.quantity)
    };
    order.lines.iter().map(value).sum()
}

fn price_list_discount(OrderLine { priced, .. }: &OrderLine) -> Money {
    priced
        .shares
        .iter()
        .filter(|share| matches!(share.offer_id, OfferId::PriceList(_)))
        .map(|share| share.amount)
        .sum()
}

async fn orders(call: FinanceCall, Query(search): Query<OrderSearch>, After(after): After) -> ExportResult {
    let (filter, scope) = (search.into_filter(&call)?, call.scope().clone());
    let query = Box::new(move || queries::orders(filter.clone()));
    let visible_part = Box::new(move |order| Some(as_seen_by(&scope, order)));
    Export { call, after, query, visible_part, columns: ORDERS }.download("orders").await
}

const REFUNDS: Columns<OrderRefund> = &[
    ("id", |row| Field::text(row.refund.id)),
    ("created_at", |row| Field::Time(Some(row.refund.created_at))),
    ("status", |row| Field::text(row.refund.status)),
    ("reason", |row| Field::text(row.refund.reason)),
    ("order_id", |row| Field::text(row.order_id)),
    ("buyer_id", |row| Field::text(&row.buyer_id)),
    ("seller_ids", |row| {
        Field::Text(Vec::from_iter(row.refund.sellers.iter().map(|part| part.seller_id.as_str())).join(" "))
    }),
    ("currency", |row| Field::text(row.refund.currency)),
    ("amount", |row| Field::Money(row.refund.amount)),
    ("cash", |row| Field::Money(row.refund.cash)),
    ("coins", |row| Field::Money(row.refund.coins)),
    ("provider", |row| Field::optional(row.refund.provider)),
    ("transaction_id", |row| Field::optional(row.refund.transaction_id.as_ref())),
    ("provider_refund_id", |row| Field::optional(row.refund.provider_refund_id.as_ref())),
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RefundSearch {
    order_id: Option<OrderId>,
    /// Exports only this seller's part of each refund.
    seller_id: Option<SellerId>,
    status: Option<RefundStatus>,
}

async fn refunds(call: FinanceCall, Query(search): Query<RefundSearch>, After(after): After) -> ExportResult {
    let RefundSearch { order_id, seller_id, status } = search;
    let seller_id = call.confined_to_seller(seller_id)?;
    let query = Box::new(move || queries::refunds(order_id, status));
    let visible_part = Box::new(move |row: OrderRefund| match &seller_id {
        Some(seller_id) => Some(OrderRefund { refund: row.refund.amounts_for(seller_id)?, ..row }),
        None => Some(row),
    });
    Export { call, after, query, visible_part, columns: REFUNDS }.download("refunds").await
}

const SETTLEMENTS: Columns<Settlement> = &[
    ("day", |row| Field::Day(row.day)),
    ("seller_id", |row| Field::optional(row.seller_id.as_ref())),
    ("cash", |row| Field::Money(row.cash)),
    ("coins", |row| Field::Money(row.coins)),
    ("shipping", |row| Field::Money(row.shipping)),
    ("seller_discounts", |row| Field::Money(row.seller_discounts)),
    ("seller_coupons", |row| Field::Money(row.seller_coupons)),
    ("platform_discounts", |row| Field::Money(row.platform_discounts)),
    ("platform_coupons", |row| Field::Money(row.platform_coupons)),
    ("refunded_cash", |row| Field::Money(row.refunded_cash)),
    ("refunded_coins", |row| Field::Money(row.refunded_coins)),
    ("refunded_shipping", |row| Field::Money(row.refunded_shipping)),
    ("reversed_subsidy", |row| Field::Money(row.reversed_subsidy)),
    ("net_payable", |row| Field::Money(row.net_payable)),
];

async fn settlements(
    call: FinanceCall,
    Query(search): Query<SettlementSearch>,
    After(after): After,
) -> ExportResult {
    let filter = search.into_filter(&call)?;
    let query = Box::new(move || queries::settlements(filter.clone()));
    Export { call, after, query, visible_part: Box::new(Some), columns: SETTLEMENTS }
        .download("settlements")
        .await
}

struct Export<T: 'static> {
    call: FinanceCall,
    after: Vec<Position>,
    query: Box<dyn Fn() -> tillroll_projections::Query<T> + Send + Sync>,
    /// Returns the part of a row that the caller may see, if any.
    visible_part: Box<dyn Fn(T) -> Option<T> + Send + Sync>,
    columns: Columns<T>,
}

impl<T: Send + 'static> Export<T> {
    /// A failure on the first page is an error response. A later failure breaks the connection, so that a partial file
    /// cannot be mistaken for a whole one.
    async fn download(self, name: &str) -> ExportResult {
        let (first, cursor) = self.page(None).await?;
        let start = [CsvWriter::header(self.columns.iter().map(|(name, _)| *name)), first].concat();
        let rest = stream::try_unfold((self, cursor), |(export, cursor)| async move {
            let Some(cursor) = cursor else { return Ok(None) };
            match export.page(Some(cursor)).await {
                Ok((rows, cursor)) => Ok(Some((rows, (export, cursor)))),
                Err(_) => Err(io::Error::other("the export was broken off")),
            }
        });
        let body = Body::from_stream(stream::iter([Ok::<_, io::Error>(start)]).chain(rest));
        Ok(Download { name: format!("{name}.csv"), body })
    }

    /// Returns one page as CSV, and the next page's cursor.
    async fn page(&self, cursor: Option<String>) -> Result<(Vec<u8>, Option<String>), Problem> {
        self.call.check_switch_allows(Switch::Exports)?;
        let Page { data, next_cursor } =
            self.call.read_models.list((self.query)(), cursor.as_deref(), ROWS_PER_PAGE, &self.after).await?;
        let mut csv = CsvWriter::default();
        for row in data.into_iter().filter_map(&self.visible_part) {
            csv.add_row(self.columns.iter().map(|(_, field)| field(&row)), &self.call.engine.settings());
        }
        Ok((csv.into_bytes(), next_cursor))
    }
}
