//! Reading an order, a discount or a product as it stood at an earlier instant.
//!
//! Each read first queries the owner for the current record. That query applies the access rules, and gives the log
//! position that the SQL read model must reach before its history rows can be trusted.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tillroll_commands::catalogue::GetProduct;
use tillroll_commands::offers::discounts::{DiscountInUse, GetDiscount};
use tillroll_commands::orders::GetOrder;
use tillroll_commands::{Refusal, Saga};
use tillroll_events::{DiscountId, Order, OrderId, Product, Switch, Timestamp};
use tillroll_infra::read::ReadModels;
use tillroll_infra::{Engine, now};
use tillroll_projections::history::{self, NEWEST_ROWS};
use tillroll_projections::{Page, Query};

use crate::access::Roles;
use crate::app::Call;
use crate::http::{Problem, Time};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AsOf {
    /// Shows the resource as it stood at this instant, including the events of that millisecond.
    as_of: Option<Time>,
}

impl AsOf {
    pub async fn history_reader<const ROLES: Roles>(
        self,
        call: &Call<ROLES>,
    ) -> Result<Option<HistoryReader<'_>>, Refusal> {
        let Some(instant) = call.time(&self.as_of, "as_of")? else { return Ok(None) };
        call.check_switch_allows(Switch::Listings)?;
        let now = now();
        if instant > now {
            return Err(Refusal::invalid("as_of", format!("is in the future; the time is {now}")));
        }
        // Wait out the current millisecond, because more events can still happen in it.
        if instant == now {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(Some(HistoryReader { instant, saga: call.saga(), read_models: &call.read_models }))
    }
}

pub struct HistoryReader<'a> {
    pub instant: Timestamp,
    saga: Saga<'a, Engine>,
    read_models: &'a ReadModels,
}

impl HistoryReader<'_> {
    pub async fn order(mut self, order_id: OrderId) -> Result<Order, Problem> {
        let order = self.saga.query(GetOrder { order_id }).await?;
        let mut changes = self.page(history::order_changes(order_id), None).await?;
        while let Some(cursor) = changes.next_cursor {
            let more = self.page(history::order_changes(order_id), Some(&cursor)).await?;
            changes.data.extend(more.data);
            changes.next_cursor = more.next_cursor;
        }
        history::order_at(self.instant, &order, &changes.data)
            .ok_or_else(|| self.not_found_at_instant("order", order_id))
    }

    pub async fn discount(mut self, discount_id: DiscountId) -> Result<DiscountInUse, Problem> {
        self.saga.query(GetDiscount { discount_id }).await?;
        let discounts = self.page(history::discounts(self.instant, discount_id), None).await?;
        let tallies = self.page(history::tallies(self.instant, discount_id), None).await?;
        let discount = history::latest(discounts.data)
            .ok_or_else(|| self.not_found_at_instant("discount", discount_id))?;
        Ok(DiscountInUse { discount, tally: history::latest(tallies.data).unwrap_or_default() })
    }

    pub async fn product(mut self, product: GetProduct) -> Result<Product, Problem> {
        let Product { seller_id, product_id, .. } = self.saga.query(product).await?;
        let products = self.page(history::products(self.instant, &seller_id, &product_id), None).await?;
        let stocks = self.page(history::stocks(self.instant, &seller_id, &product_id), None).await?;
        history::latest_product(products.data, stocks.data)
            .ok_or_else(|| self.not_found_at_instant("product", product_id))
    }

    async fn page<T>(&self, query: Query<T>, cursor: Option<&str>) -> Result<Page<T>, Problem> {
        Ok(self.read_models.list(query, cursor, NEWEST_ROWS, self.saga.seen()).await?)
    }

    fn not_found_at_instant(&self, resource: &str, id: impl ToString) -> Problem {
        Refusal::not_found(&format!("record as early as {} of {resource}", self.instant), id).into()
    }
}
