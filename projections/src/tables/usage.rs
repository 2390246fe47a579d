//! Who has claimed and used each offer. The offer's partition writes all but `order_offers`.

use tillroll_events::{
    BuyerId, CouponId, Money, OfferId, OrderChange, OrderEvent, OrderId, Tally, Timestamp, UsageChange,
    UsageEvent,
};

use super::{coupon, discount};
use crate::origin::Origin;
use crate::sql::{Rows, table};

table! {
    buyer_coupons {
        key {
            buyer_id: BuyerId,
            coupon_id: CouponId,
        }
        columns {
            in_pocket: u64,
            in_use: u64,
        }
        indexes {
            (coupon_id),
        }
    }
}

table! {
    /// The uses of coupons, and of discounts that have limits.
    offer_uses {
        key {
            order_id: OrderId,
            offer_id: OfferId,
        }
        columns {
            buyer_id: BuyerId,
            /// What the offer takes off the order. A partial refund reduces it.
            amount: Money,
            claimed: bool,
            state: UsageChange,
            held_at: Timestamp,
            settled_at: Option<Timestamp>,
        }
        indexes {
            (offer_id, order_id),
        }
    }
}

table! {
    /// Every offer that an order applied, with or without limits. The order's partition writes it.
    order_offers {
        key {
            order_id: OrderId,
            offer_id: OfferId,
        }
        columns {
            amount: Money,
            /// What refunds have left of the amount. Null once everything that the offer discounted or gave has been
            /// refunded.
            remaining: Option<Money>,
        }
        indexes {
            (offer_id, order_id),
        }
    }
}

pub(super) fn project_order(rows: &mut Rows, &OrderEvent { order_id, ref change, .. }: &OrderEvent) {
    match change {
        OrderChange::Placed(terms) => {
            for offer in &terms.price.applied {
                let (offer_id, amount) = (offer.id, offer.amount);
                rows.add(order_offers::Row { order_id, offer_id, amount, remaining: Some(amount) });
            }
        }
        OrderChange::RefundAccepted { uses, .. } => {
            for left in uses {
                rows.patch(
                    order_offers::key(order_id, left.offer_id),
                    [order_offers::remaining(left.amount)],
                );
            }
        }
        _ => {}
    }
}

pub(super) fn project(rows: &mut Rows, origin: Origin, event: &UsageEvent) {
    let at = origin.entry.at;
    match event.offer_id {
        OfferId::Discount(discount_id) => discount::set_tally(rows, origin, discount_id, event.tally),
        OfferId::Coupon(coupon_id) => {
            coupon::set_tally(rows, coupon_id, event.tally);
            set_pocket(rows, event.buyer_id.clone(), coupon_id, event.buyer_tally);
        }
        // A price list has no limits, so it has no tally.
        OfferId::PriceList(_) => {}
    }
    match (&event.order, event.change) {
        (Some(taken), state @ UsageChange::Held) => rows.add(offer_uses::Row {
            order_id: taken.order_id,
            offer_id: event.offer_id,
            buyer_id: event.buyer_id.clone(),
            amount: taken.amount,
            claimed: taken.claimed,
            state,
            held_at: at,
            settled_at: None,
        }),
        (Some(taken), UsageChange::Reduced) => {
            rows.patch(offer_uses::key(taken.order_id, event.offer_id), [offer_uses::amount(taken.amount)]);
        }
        (Some(taken), state) => {
            let cells = [offer_uses::state(state), offer_uses::settled_at(Some(at))];
            rows.patch(offer_uses::key(taken.order_id, event.offer_id), cells);
        }
        (None, _) => {}
    }
}

fn set_pocket(rows: &mut Rows, buyer_id: BuyerId, coupon_id: CouponId, Tally { issued, in_use, .. }: Tally) {
    if issued == 0 {
        rows.delete(buyer_coupons::key(buyer_id, coupon_id));
    } else {
        rows.put(buyer_coupons::Row {
            buyer_id,
            coupon_id,
            in_pocket: issued.saturating_sub(in_use),
            in_use,
        });
    }
}
