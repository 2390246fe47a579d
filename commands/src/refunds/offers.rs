//! What refunds leave of an order's discounts and coupons, and what goes back to each.

use std::collections::BTreeMap;

use tillroll_events::{LineRemainder, Message, Money, OfferId, Order, Price, PricedLine, Remainder};

/// How much of a reduction on a line still stands: its share of what is still paid for the line, and of its units.
/// The units decide for a line that cost nothing. Rounding down never leaves a seller more subsidy than is due.
pub(crate) fn still_standing(reduction: Money, line: &PricedLine, left: LineRemainder) -> Money {
    let by_units = reduction.part(Money(left.units as i64), Money(line.quantity as i64));
    if line.total.is_zero() { by_units } else { by_units.min(reduction.part(left.paid, line.total)) }
}

/// What each offer still takes off the order. One is absent once all that it reduced or gave has been refunded.
pub(crate) fn offers_in_use(price: &Price, remainder: &Remainder) -> BTreeMap<OfferId, Money> {
    let mut offers = BTreeMap::new();
    for (line, left) in price.lines.iter().zip(&remainder.lines).filter(|(_, left)| left.units > 0) {
        for share in &line.shares {
            let funded_by_each = [share.platform_funded, share.amount - share.platform_funded];
            *offers.entry(share.offer_id).or_default() +=
                funded_by_each.into_iter().map(|funded| still_standing(funded, line, *left)).sum::<Money>();
        }
        if let Some(tier) = &line.earned_by {
            offers.entry(tier.offer_id).or_default();
        }
    }
    offers
}

/// Tells each offer that holds a use for the order what a refund has given back since `before`.
pub(super) fn give_back(order: &Order, before: &Remainder) -> Vec<Message> {
    let price = &order.terms.price;
    let held = match before.owes_offers {
        true => offers_in_use(price, &Remainder::whole(price)),
        false => offers_in_use(price, before),
    };
    let in_use = offers_in_use(price, &order.remainder());
    let message = |offer_id: OfferId| {
        let (held, left) = (*held.get(&offer_id)?, in_use.get(&offer_id).copied());
        (left != Some(held)).then(|| Message::RefundUse {
            order_id: order.id,
            offer_id,
            buyer_id: order.buyer_id.clone(),
            amount: held - left.unwrap_or_default(),
            left,
        })
    };
    price.applied.iter().filter(|offer| offer.counted).filter_map(|offer| message(offer.id)).collect()
}
