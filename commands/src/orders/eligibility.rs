//! Checks whether a buyer's wallet, goods and other orders allow an order for a cart.

use tillroll_events::{BuyerId, Order, OrderId, Price, PricedLine, ProductKind};

use crate::{Context, PartitionState, Refusal};

pub(super) fn check_cart_buyer(
    state: &PartitionState,
    buyer_id: &BuyerId,
    price: &Price,
    context: &Context,
) -> Result<(), Refusal> {
    state.orders.check_open_order_limit(buyer_id, None, context)?;
    cart_refusals(state, buyer_id, price, None, context).into_iter().next().map_or(Ok(()), Err)
}

/// Every reason why the buyer cannot have these goods or pay these coins, supposing that `replacing` is cancelled.
pub(super) fn cart_refusals(
    state: &PartitionState,
    buyer_id: &BuyerId,
    price: &Price,
    replacing: Option<&Order>,
    context: &Context,
) -> Vec<Refusal> {
    let (wallet_draft, mut checks) = (state.wallets.coins_of(buyer_id), Vec::new());
    for line in price.lines.iter().filter(|line| line.kind != ProductKind::Physical) {
        let may_have = match line.kind {
            ProductKind::Coins => wallet_draft.check_has_room(),
            _ => check_not_owned(state, buyer_id, line, replacing.map(|order| order.id)),
        };
        checks.push(may_have.and_then(|()| check_not_awaited(state, buyer_id, line, context)));
    }
    let released = replacing.map(|order| order.terms.price.coins).unwrap_or_default();
    checks.push(wallet_draft.check_has(price.coins - released));
    checks.into_iter().filter_map(Result::err).collect()
}

/// Whether the order has units of that line's product that are not refunded.
fn has(order: &Order, wanted: &PricedLine) -> bool {
    let mut lines = order.terms.price.lines.iter().enumerate();
    lines.any(|(number, line)| {
        line.is_of(&wanted.seller_id, &wanted.product_id) && order.units_refunded(number) < line.quantity
    })
}

fn awaits(order: &Order, wanted: &PricedLine) -> bool {
    let mut lines = order.terms.price.lines.iter().enumerate();
    lines.any(|(number, line)| {
        line.is_of(&wanted.seller_id, &wanted.product_id) && order.units_outstanding(number) > 0
    })
}

/// A virtual product or a subscription is owned once, so an order that may yet deliver it counts as owning it.
fn check_not_owned(
    state: &PartitionState,
    buyer_id: &BuyerId,
    line: &PricedLine,
    replacing: Option<OrderId>,
) -> Result<(), Refusal> {
    let (seller_id, product_id) = (&line.seller_id, &line.product_id);
    let owned = state.buyers.owned(buyer_id, seller_id, product_id).map(|owned| owned.order_id);
    let subscribed = state.subscriptions.live(buyer_id, seller_id, product_id).map(|live| live.order_id);
    let mut unpaid = state.orders.unpaid_of(buyer_id).filter(|order| Some(order.id) != replacing);
    let ordered = unpaid.find(|order| has(order, line)).map(|order| order.id);
    let coming = state.orders.unfulfilled_of(buyer_id).find(|order| awaits(order, line));
    match owned.or(subscribed).or(ordered).or(coming.map(|order| order.id)) {
        Some(order_id) => Err(Refusal::AlreadyOwned {
            seller_id: seller_id.clone(),
            product_id: product_id.clone(),
            order_id,
        }),
        None => Ok(()),
    }
}

/// Refuses goods that the buyer has recently paid for and still awaits, as impatient buyers tend to pay twice.
fn check_not_awaited(
    state: &PartitionState,
    buyer_id: &BuyerId,
    line: &PricedLine,
    context: &Context,
) -> Result<(), Refusal> {
    let is_recent = |order: &Order| {
        order.paid_at.is_some_and(|at| context.now.since(at) < context.settings.rules.reorder_wait)
    };
    match state.orders.unfulfilled_of(buyer_id).find(|order| is_recent(order) && has(order, line)) {
        Some(order) => {
            Err(Refusal::OrderNotFulfilled { product_id: line.product_id.clone(), order_id: order.id })
        }
        None => Ok(()),
    }
}
