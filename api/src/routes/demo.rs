//! The one route that only `tillroll demo` has. It is not part of the API.

use std::sync::Arc;

use axum::Router;
use axum::routing::post;
use tillroll_commands::orders::GetOrder;
use tillroll_commands::orders::payments::PayCallback;
use tillroll_commands::{Caller, Saga};
use tillroll_events::{OrderId, Provider};
use tillroll_projections::OrderView;

use crate::access::{ADMIN, BUYER, STOREFRONT};
use crate::app::{App, Call};
use crate::http::{Answered, NoBody, Path, Reply};

pub fn router(app: &Arc<App>) -> Router {
    if !app.is_demo {
        return Router::new();
    }
    Router::new().route("/demo/orders/{order_id}/pay", post(pay)).with_state(app.clone())
}

/// Pays for an order on behalf of the sandbox provider, because a web page does not have the secret to sign a notice.
async fn pay(
    call: Call<{ ADMIN | STOREFRONT | BUYER }>,
    Path(order_id): Path<OrderId>,
    _: NoBody,
) -> Answered<OrderView> {
    let order = call.saga().query(GetOrder { order_id }).await?;
    let notice = PayCallback {
        provider: Provider::Sandbox,
        order_id: order_id.to_string(),
        openid: order.buyer_id.to_string(),
        transaction_id: format!("txn_{order_id}"),
        amount: order.terms.price.amount_due,
        currency: order.terms.price.currency,
        succeeded: true,
    };
    let mut sandbox = Saga::new(&call.engine, Caller::provider(Provider::Sandbox), None);
    sandbox.send(notice).await?;
    let paid = sandbox.query(GetOrder { order_id }).await?;
    Ok(Reply::with_position(&sandbox, OrderView::from(&paid)))
}
