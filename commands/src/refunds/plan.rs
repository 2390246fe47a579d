//! Works out a refund from the shares frozen in its order. Other lines are never repriced.

use tillroll_events::{Money, Order, Price, RefundReason, RefundedLine, RefundedPart, SellerId};

use super::{LineUnits, Shipping, Wanted};
use crate::Refusal;
use crate::pricing::unit_totals;

pub(super) struct Plan {
    pub(super) lines: Vec<RefundedLine>,
    pub(super) sellers: Vec<RefundedPart>,
    pub(super) refunded_before: Money,
    /// Whether it leaves nothing to refund.
    pub(super) is_last: bool,
}

/// What one seller has still to give back at most, and is giving back now.
struct Part<'a> {
    seller_id: &'a SellerId,
    left: Money,
    shipping_left: Money,
    taken: Money,
    shipping_taken: Money,
}

impl Part<'_> {
    fn take(&mut self, amount: Money) -> Result<(), Refusal> {
        if self.taken + amount > self.left {
            let (seller_id, left) = (self.seller_id, self.left);
            let reason =
                format!("At most {left} is left to refund of seller {seller_id}'s part of the order.");
            return Err(Refusal::RefundExceedsPaid { reason });
        }
        self.taken += amount;
        Ok(())
    }

    /// Takes as much of the amount as earlier refunds by amount have left.
    fn take_up_to(&mut self, amount: Money) -> Money {
        let amount = amount.min(self.left - self.taken);
        self.taken += amount;
        amount
    }
}

struct Draft<'a> {
    price: &'a Price,
    /// For each line, in earlier refunds and this one.
    units_refunded: Vec<u64>,
    parts: Vec<Part<'a>>,
    lines: Vec<RefundedLine>,
    restock: bool,
}

impl Plan {
    pub(super) fn new(order: &Order, wanted: &Wanted) -> Result<Self, Refusal> {
        let mut draft = Draft::new(order, wanted.restock.unwrap_or(true));
        let seller_id = wanted.seller_id.as_ref();
        if let Some(stranger) =
            seller_id.filter(|named| draft.parts.iter().all(|part| part.seller_id != *named))
        {
            return Err(Refusal::invalid(
                "seller_id",
                format!("the order has nothing from seller {stranger}"),
            ));
        }
        let left_before: Money = draft.parts.iter().map(|part| part.left).sum();

        if wanted.lines.is_empty() && wanted.shipping.is_none() && wanted.amount.is_none() {
            draft.take_the_rest(seller_id);
        }
        for units in &wanted.lines {
            draft.take_units(*units, seller_id)?;
        }
        if let Some(shipping) = wanted.shipping {
            draft.take_shipping(shipping, seller_id)?;
        }
        if let Some(amount) = wanted.amount {
            draft.only_part(seller_id)?.take(amount)?;
        }

        let taken: Money = draft.parts.iter().map(|part| part.taken).sum();
        if taken.is_zero() && draft.lines.is_empty() {
            return Err(Refusal::RefundExceedsPaid { reason: "Nothing of that is left to refund.".into() });
        }
        // An order with all its money back is never fulfilled, so its remaining units go with the last cent.
        if !taken.is_zero() && taken == left_before {
            draft.take_the_rest(None);
        }
        let is_last =
            draft.price.lines.iter().map(|line| line.quantity).eq(draft.units_refunded.iter().copied())
                && taken == left_before;
        let refunded_before = draft.price.total - left_before;
        Ok(Self { sellers: draft.refunded_parts(), lines: draft.lines, refunded_before, is_last })
    }
}

impl<'a> Draft<'a> {
    fn new(order: &'a Order, restock: bool) -> Self {
        let price = &order.terms.price;
        let earlier = || order.refunds.iter().filter(|refund| refund.reason == RefundReason::Requested);
        let mut units_refunded = vec![0; price.lines.len()];
        for refunded in earlier().flat_map(|refund| &refund.lines) {
            units_refunded[refunded.line] += refunded.quantity;
        }
        let part = |seller_id: &'a SellerId| {
            let given =
                || earlier().flat_map(|refund| &refund.sellers).filter(|part| part.seller_id == *seller_id);
            let goods: Money =
                price.lines.iter().filter(|line| line.seller_id == *seller_id).map(|line| line.total).sum();
            let shipping = price.shipping_of(seller_id);
            Part {
                seller_id,
                left: goods + shipping - given().map(|part| part.amount).sum(),
                shipping_left: shipping - given().map(|part| part.shipping).sum(),
                taken: Money::ZERO,
                shipping_taken: Money::ZERO,
            }
        };
        Self {
            price,
            units_refunded,
            parts: price.sellers().into_iter().map(part).collect(),
            lines: Vec::new(),
            restock,
        }
    }

    fn parts_of(&mut self, seller_id: Option<&SellerId>) -> impl Iterator<Item = &mut Part<'a>> {
        self.parts.iter_mut().filter(move |part| seller_id.is_none_or(|named| named == part.seller_id))
    }

    fn only_part(&mut self, seller_id: Option<&SellerId>) -> Result<&mut Part<'a>, Refusal> {
        let mut parts = self.parts_of(seller_id);
        match (parts.next(), parts.next()) {
            (Some(only), None) => Ok(only),
            _ => Err(Refusal::invalid(
                "seller_id",
                "the order has several sellers, so an amount must name one",
            )),
        }
    }

    /// What was paid for the earliest units of the line that are not refunded yet.
    fn worth(&self, units: LineUnits) -> Money {
        let first = self.units_refunded[units.line];
        unit_totals(&self.price.lines[units.line], first..first + units.quantity)
    }

    fn note(&mut self, units: LineUnits, amount: Money) {
        let LineUnits { line, quantity } = units;
        self.units_refunded[line] += quantity;
        self.lines.push(RefundedLine {
            line,
            quantity,
            amount,
            restocked: if self.restock { quantity } else { 0 },
        });
    }

    fn take_units(&mut self, units: LineUnits, seller_id: Option<&SellerId>) -> Result<(), Refusal> {
        let LineUnits { line: number, quantity } = units;
        let line = self
            .price
            .lines
            .get(number)
            .filter(|line| seller_id.is_none_or(|named| *named == line.seller_id));
        let line =
            line.ok_or_else(|| Refusal::invalid("lines", format!("there is no line {number} to refund")))?;
        let left = line.quantity - self.units_refunded[number];
        if quantity > left {
            let reason = format!("Line {number} has {left} units left to refund, not {quantity}.");
            return Err(Refusal::RefundExceedsPaid { reason });
        }
        let amount = self.worth(units);
        self.only_part(Some(&line.seller_id))?.take(amount)?;
        self.note(units, amount);
        Ok(())
    }

    fn take_shipping(&mut self, shipping: Shipping, seller_id: Option<&SellerId>) -> Result<(), Refusal> {
        let take = |part: &mut Part, amount: Money| {
            if amount > part.shipping_left {
                let reason = format!("At most {} of shipping is left to refund.", part.shipping_left);
                return Err(Refusal::RefundExceedsPaid { reason });
            }
            part.shipping_taken = amount;
            part.take(amount)
        };
        match shipping {
            Shipping::None => Ok(()),
            Shipping::Amount(amount) => take(self.only_part(seller_id)?, amount),
            Shipping::AllThatIsLeft => {
                self.parts_of(seller_id).try_for_each(|part| take(part, part.shipping_left))
            }
        }
    }

    fn take_the_rest(&mut self, seller_id: Option<&SellerId>) {
        for (number, line) in self.price.lines.iter().enumerate() {
            let units = LineUnits { line: number, quantity: line.quantity - self.units_refunded[number] };
            if units.quantity > 0 && seller_id.is_none_or(|named| *named == line.seller_id) {
                let worth = self.worth(units);
                let amount = self.parts_of(Some(&line.seller_id)).map(|part| part.take_up_to(worth)).sum();
                self.note(units, amount);
            }
        }
        for part in self.parts_of(seller_id) {
            let shipping = part.take_up_to(part.shipping_left - part.shipping_taken);
            part.shipping_taken += shipping;
        }
    }

    fn refunded_parts(&self) -> Vec<RefundedPart> {
        let returns_units = |part: &Part| {
            self.lines.iter().any(|units| self.price.lines[units.line].seller_id == *part.seller_id)
        };
        let involved = self.parts.iter().filter(|part| !part.taken.is_zero() || returns_units(part));
        involved
            .map(|part| RefundedPart {
                seller_id: part.seller_id.clone(),
                amount: part.taken,
                shipping: part.shipping_taken,
            })
            .collect()
    }
}
