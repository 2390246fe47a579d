//! Refunding an order, in whole or in part.

use schemars::JsonSchema;
use serde::Deserialize;
use tillroll_commands::orders::GetOrder;
use tillroll_commands::orders::refunds::{self, RefundPreview, RefundRequest, RefundUnits, Shipping};
use tillroll_events::{OrderId, Refund, SellerId};
use tillroll_projections::Page;

use super::{Routes, routes};
use crate::access::{ANYONE, BUYER};
use crate::app::Call;
use crate::http::{Answered, Body, Created, Lines, Path, PositiveAmount, Quantity, Reply};

pub fn routes() -> Routes {
    routes! {
        POST "/v1/orders/{order_id}/refunds" => refund, "refundOrder", "Refund; needs an Idempotency-Key",
            refuses [idempotency_key_required, refund_exceeds_paid, insufficient_coins, wrong_state, limit_exceeded];
        POST "/v1/orders/{order_id}/refunds/preview" => preview, "previewRefund", "See what a refund would do",
            refuses [refund_exceeds_paid, insufficient_coins, wrong_state, limit_exceeded];
        GET "/v1/orders/{order_id}/refunds" => list, "listRefunds", "List an order's refunds, automatic too";
    }
}

/// The parts add up. With none of `lines`, `shipping` and `amount`, all that is left is refunded.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewRefund {
    lines: Option<Lines<RefundLine>>,
    shipping: Option<ShippingRefund>,
    /// It is spread over what is still paid for the seller's lines, and takes no units.
    amount: Option<PositiveAmount>,
    /// Confines the refund to one seller's part. An amount needs it if the order has several.
    seller_id: Option<SellerId>,
    /// Whether the units go back to stock. Unless told, those that were not shipped do.
    restock: Option<bool>,
}

/// Some units of one of the order's lines.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RefundLine {
    /// Counting from 0.
    line: usize,
    quantity: Quantity,
    /// True for units that have been shipped, false for ones that have not. Unless told, the unshipped go first.
    shipped: Option<bool>,
}

impl From<RefundLine> for RefundUnits {
    fn from(RefundLine { line, quantity, shipped }: RefundLine) -> Self {
        Self { line, quantity: quantity.0, shipped }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected true, false or an amount of at least 1")]
enum ShippingRefund {
    /// True for the shipping that is left: that of the sellers whose lines are named, or all if none is.
    All(bool),
    Amount(PositiveAmount),
}

impl NewRefund {
    fn of(self, order_id: OrderId) -> refunds::Refund {
        let Self { lines, shipping, amount, seller_id, restock } = self;
        let shipping = shipping.map(|shipping| match shipping {
            ShippingRefund::All(true) => Shipping::AllThatIsLeft,
            // Still a part that was named, so that `{"shipping": false}` is not taken for "all that is left".
            ShippingRefund::All(false) => Shipping::None,
            ShippingRefund::Amount(amount) => Shipping::Amount(amount.money()),
        });
        let lines = lines.map(|lines| lines.map(Into::into)).unwrap_or_default();
        let wanted =
            RefundRequest { lines, shipping, amount: amount.map(PositiveAmount::money), seller_id, restock };
        refunds::Refund { order_id, wanted }
    }
}

type Refunder = Call<{ ANYONE & !BUYER }>;

async fn refund(call: Refunder, Path(order_id): Path<OrderId>, body: Body<NewRefund>) -> Created<Refund> {
    call.require_key()?;
    let (mut saga, new) = call.begin(body);
    let refund = saga.send(new.of(order_id)).await?;
    Ok(Reply::after(&saga, refund))
}

async fn preview(
    call: Refunder,
    Path(order_id): Path<OrderId>,
    body: Body<NewRefund>,
) -> Answered<RefundPreview> {
    let (mut saga, new) = call.begin(body);
    Ok(Reply::new(refunds::preview(&mut saga, new.of(order_id)).await?))
}

async fn list(call: Call<ANYONE>, Path(order_id): Path<OrderId>) -> Answered<Page<Refund>> {
    let order = call.saga().query(GetOrder { order_id }).await?;
    let data = order.refunds.iter().filter_map(|refund| match call.scope().seller() {
        Some(seller_id) => refund.for_seller(seller_id, &order.terms.price),
        None => Some(Refund::clone(refund)),
    });
    Ok(Reply::whole_list(data))
}
