//! Who has claimed and used each offer, written by the offer's partition.

use tillroll_events::{
    BuyerId, CouponId, Money, OfferId, OrderId, Tally, Timestamp, UsageChange, UsageEvent,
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
    /// Of coupons, and of discounts that have limits.
    offer_uses {
        key {
            order_id: OrderId,
            offer_id: OfferId,
        }
        columns {
            buyer_id: BuyerId,
            /// What it takes off the order. A part refund reduces it.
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

pub(super) fn project(rows: &mut Rows, origin: Origin, event: &UsageEvent) {
    let at = origin.entry.at;
    match event.offer_id {
        OfferId::Discount(discount_id) => discount::set_tally(rows, origin, discount_id, event.tally),
        OfferId::Coupon(coupon_id) => {
            coupon::set_tally(rows, coupon_id, event.tally);
            set_pocket(rows, event.buyer_id.clone(), coupon_id, event.buyer_tally);
        }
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
