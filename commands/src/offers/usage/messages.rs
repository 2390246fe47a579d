//! Handles what an order's owner tells an offer about the order's use of it.

use tillroll_events::{BuyerId, CouponId, Event, Money, OfferId, OrderId, UsageChange, UsageEvent, Use};

use super::{OfferUser, Usage, UsageCounts};
use crate::PartitionState;
use crate::catalogue::HoldOutcome;

/// Confirms or releases a held use. A hold that arrives after its release times out later, and is released then.
pub(crate) fn close_hold(
    state: &PartitionState,
    order_id: OrderId,
    offer_id: OfferId,
    outcome: HoldOutcome,
) -> Option<Event> {
    let change = match outcome {
        HoldOutcome::Confirm => UsageChange::Confirmed,
        HoldOutcome::Release => UsageChange::Released,
    };
    transition(&state.usage, order_id, offer_id, UsageChange::Held, change)
}

pub(crate) fn return_coupon(state: &PartitionState, order_id: OrderId, coupon_id: CouponId) -> Option<Event> {
    transition(&state.usage, order_id, coupon_id.into(), UsageChange::Confirmed, UsageChange::Returned)
}

/// Changes the use only if it is still in the state `from`, so a repeated message does nothing.
fn transition(
    usage: &Usage,
    order_id: OrderId,
    offer_id: OfferId,
    from: UsageChange,
    to: UsageChange,
) -> Option<Event> {
    let held = usage.in_state(order_id, offer_id, from)?;
    Some(usage.event(to, offer_id, &held.buyer_id, Some(held.taken.clone())))
}

/// Gives `amount` back to the offer's budget. The use comes back too, unless some of it is `left`.
pub(crate) fn refund_use(
    state: &PartitionState,
    order_id: OrderId,
    offer_id: OfferId,
    buyer_id: BuyerId,
    amount: Money,
    left: Option<Money>,
) -> Event {
    let usage = &state.usage;
    let refunded = match usage.uses.get(&(order_id, offer_id)) {
        Some(held) => Use { amount, ..held.taken.clone() },
        // Only a discount's use is ever forgotten, and a discount has no claim or code.
        None => Use { order_id, amount, claimed: false, single_use_code: None },
    };
    let Some(left) = left else {
        return usage.event(UsageChange::Returned, offer_id, &buyer_id, Some(refunded));
    };
    let (change, user) = (UsageChange::Reduced, OfferUser { buyer_id, replacing: None });
    let UsageCounts { all, own } = usage.counts_for(offer_id, Some(&user)).after(change, Some(&refunded));
    let (buyer_id, order) = (user.buyer_id, Some(Use { amount: left, ..refunded }));
    UsageEvent { change, offer_id, buyer_id, order, reduced_by: amount, tally: all, buyer_tally: own }.into()
}
