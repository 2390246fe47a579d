//! Books each payment and refund to its payees, for settlement. Coins are the platform's debt, so a
//! top-up's money is the platform's, whichever seller lists it.

use std::ops::Range;

use tillroll_events::{
    Booking, BookingKind, Money, OfferCosts, OfferId, Order, Price, PricedLine, ProductKind, RefundedLine,
    RefundedPart, SellerId, coins_by_seller,
};

use super::Draft;
use crate::Context;
use crate::pricing::unit_totals;

/// A payee's part of a payment or a refund.
#[derive(Default)]
struct Part {
    seller_id: Option<SellerId>,
    amount: Money,
    /// How much of the amount is coins.
    coins: Money,
    shipping: Money,
    offers: OfferCosts,
}

#[derive(Default)]
struct Parts(Vec<Part>);

impl Parts {
    fn of_sale(price: &Price) -> Self {
        let mut parts = Self::default();
        for line in &price.lines {
            let part = parts.of_line(line);
            part.amount += line.total;
            part.add_offers(line, 0..line.quantity);
        }
        for shipping in &price.shipping_by_seller {
            let part = parts.of(Some(&shipping.seller_id));
            (part.amount, part.shipping) = (part.amount + shipping.amount, shipping.amount);
        }
        for (seller_id, coins) in coins_by_seller(price.coins, &price.lines, &price.shipping_by_seller) {
            parts.of(Some(seller_id)).coins = coins;
        }
        parts
    }

    fn of(&mut self, seller_id: Option<&SellerId>) -> &mut Part {
        let place =
            self.0.iter().position(|part| part.seller_id.as_ref() == seller_id).unwrap_or_else(|| {
                self.0.push(Part { seller_id: seller_id.cloned(), ..Part::default() });
                self.0.len() - 1
            });
        &mut self.0[place]
    }

    fn of_line(&mut self, line: &PricedLine) -> &mut Part {
        self.of(Some(&line.seller_id).filter(|_| line.kind != ProductKind::Coins))
    }
}

impl Part {
    /// Adds what offers took off these of the line's units. Rounding the running total makes the units add up.
    fn add_offers(&mut self, line: &PricedLine, units: Range<u64>) {
        let up_to = |amount: Money, count: u64| amount.part(Money(count as i64), Money(line.quantity as i64));
        let of_units = |amount| up_to(amount, units.end) - up_to(amount, units.start);
        for share in &line.shares {
            let (seller, platform) = match share.offer_id {
                OfferId::Discount(_) => {
                    (&mut self.offers.seller_discounts, &mut self.offers.platform_discounts)
                }
                OfferId::Coupon(_) => (&mut self.offers.seller_coupons, &mut self.offers.platform_coupons),
            };
            *seller += of_units(share.amount - share.platform_funded);
            *platform += of_units(share.platform_funded);
        }
    }
}

/// What earlier refunds have taken from the seller, top-ups apart.
fn given_back_by(seller_id: &SellerId, order: &Order) -> Money {
    let given = order.refunds.iter().flat_map(|refund| &refund.sellers);
    let all: Money = given.filter(|part| part.seller_id == *seller_id).map(|part| part.amount).sum();
    let lines = order.terms.price.lines.iter().enumerate();
    let top_ups = lines.filter(|(_, line)| line.kind == ProductKind::Coins && line.seller_id == *seller_id);
    all - top_ups.map(|(number, line)| unit_totals(line, 0..order.units_refunded(number))).sum()
}

impl Draft<'_> {
    pub(super) fn book_sale(&mut self, context: &Context) {
        self.book(BookingKind::Receipt, Parts::of_sale(&self.order.terms.price), context);
    }

    /// For a requested refund that is not on the order yet. Each payee gives back cash and coins in the
    /// proportion in which it was paid, which fills in each seller's `coins`.
    pub(crate) fn book_refund(
        &mut self,
        lines: &[RefundedLine],
        sellers: &mut [RefundedPart],
        context: &Context,
    ) {
        let (order, mut parts) = (&self.order, Parts::default());
        for given in sellers.iter() {
            let part = parts.of(Some(&given.seller_id));
            (part.amount, part.shipping) = (given.amount, given.shipping);
        }
        for refunded in lines {
            let (line, first) =
                (&order.terms.price.lines[refunded.line], order.units_refunded(refunded.line));
            let units = first..first + refunded.quantity;
            if line.kind == ProductKind::Coins {
                parts.of(Some(&line.seller_id)).amount -= unit_totals(line, units.clone());
                parts.of(None).amount += unit_totals(line, units.clone());
            }
            parts.of_line(line).add_offers(line, units);
        }
        let mut sale = Parts::of_sale(&order.terms.price);
        for part in &mut parts.0 {
            let Some(seller_id) = &part.seller_id else { continue };
            let (sold, before) = (sale.of(Some(seller_id)), given_back_by(seller_id, order));
            // Rounding the running total, not each refund, makes the refunds add up to what was paid in each.
            let coins_of = |refunded| sold.coins.part(refunded, sold.amount);
            part.coins = coins_of(before + part.amount) - coins_of(before);
        }
        sellers.iter_mut().for_each(|given| given.coins = parts.of(Some(&given.seller_id)).coins);
        self.book(BookingKind::Refund, parts, context);
    }

    /// For cash that paid for no order.
    pub(crate) fn book_unclaimed(&mut self, kind: BookingKind, cash: Money, context: &Context) {
        self.book(kind, Parts(vec![Part { amount: cash, ..Part::default() }]), context);
    }

    fn book(&mut self, kind: BookingKind, parts: Parts, context: &Context) {
        // A clock that is set back must not reopen a closed day.
        let day = context.now.day_in(&context.settings.zone).max(self.shop.last_booked_day);
        for Part { seller_id, amount, coins, shipping, offers } in parts.0 {
            if !amount.is_zero() || offers != OfferCosts::default() {
                let (order_id, cash) = (self.order.id, amount - coins);
                self.push(Booking { kind, day, order_id, seller_id, cash, coins, shipping, offers });
            }
        }
    }
}
