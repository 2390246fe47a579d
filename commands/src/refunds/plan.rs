//! Works out a refund from the shares frozen in its order. Other lines are never repriced.

use tillroll_events::{
    LineUnits, Money, Order, Price, ProductKind, RefundReason, RefundedLine, RefundedPart, SellerId,
};

use super::{Shipping, Wanted};
use crate::Refusal;
use crate::pricing::unit_totals;

pub(super) struct Plan {
    pub(super) lines: Vec<RefundedLine>,
    pub(super) sellers: Vec<RefundedPart>,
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
        if amount < Money::ZERO {
            return Err(Refusal::invalid("amount", "must not be negative"));
        }
        if amount > self.left - self.taken {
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

struct Worksheet<'a> {
    order: &'a Order,
    price: &'a Price,
    /// For each line, in earlier refunds and this one.
    units_refunded: Vec<u64>,
    parts: Vec<Part<'a>>,
    lines: Vec<RefundedLine>,
    restock: Option<bool>,
}

impl Plan {
    pub(super) fn new(order: &Order, wanted: &Wanted) -> Result<Self, Refusal> {
        let mut sheet = Worksheet::new(order, wanted.restock);
        let seller_id = wanted.seller_id.as_ref();
        if let Some(stranger) =
            seller_id.filter(|named| sheet.parts.iter().all(|part| part.seller_id != *named))
        {
            return Err(Refusal::invalid(
                "seller_id",
                format!("the order has nothing from seller {stranger}"),
            ));
        }

        if wanted.lines.is_empty() && wanted.shipping.is_none() && wanted.amount.is_none() {
            sheet.take_the_rest(seller_id);
        }
        for units in LineUnits::merged(wanted.lines.iter().copied()) {
            sheet.take_units(units, seller_id)?;
        }
        if let Some(shipping) = wanted.shipping {
            sheet.take_shipping(shipping, seller_id)?;
        }
        if let Some(amount) = wanted.amount {
            sheet.only_part(seller_id)?.take(amount)?;
        }

        if sheet.taken().is_zero() && sheet.lines.is_empty() {
            return Err(Refusal::RefundExceedsPaid { reason: "Nothing of that is left to refund.".into() });
        }
        sheet.take_units_with_the_last_cent();
        sheet.check_top_ups_stay_paid()?;
        Ok(sheet.into_plan())
    }

    /// Never refuses. With the last of a seller's goods goes its shipping.
    pub(super) fn for_undeliverable(order: &Order, lines: Vec<LineUnits>) -> Self {
        let mut sheet = Worksheet::new(order, None);
        for units in lines {
            sheet.take_what_is_left_for(units);
            let seller_id = &order.terms.price.lines[units.line].seller_id;
            if sheet.unrefunded_units().all(|units| sheet.price.lines[units.line].seller_id != *seller_id) {
                sheet.take_the_rest(Some(seller_id));
            }
        }
        sheet.into_plan()
    }
}

impl<'a> Worksheet<'a> {
    fn new(order: &'a Order, restock: Option<bool>) -> Self {
        let price = &order.terms.price;
        let earlier = || order.refunds.iter().filter(|refund| refund.reason == RefundReason::Requested);
        let units_refunded = (0..price.lines.len()).map(|number| order.units_refunded(number)).collect();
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
            order,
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

    fn taken(&self) -> Money {
        self.parts.iter().map(|part| part.taken).sum()
    }

    fn left(&self) -> Money {
        self.parts.iter().map(|part| part.left).sum()
    }

    fn unrefunded_units(&self) -> impl Iterator<Item = LineUnits> {
        let lines = self.price.lines.iter().zip(&self.units_refunded).enumerate();
        let left = lines
            .map(|(number, (line, refunded))| LineUnits { line: number, quantity: line.quantity - refunded });
        left.filter(|units| units.quantity > 0)
    }

    /// What was paid for the seller's top-ups that are not refunded.
    fn top_ups_of(&self, seller_id: &SellerId) -> Money {
        let is_top_up = |units: &LineUnits| {
            let line = &self.price.lines[units.line];
            line.kind == ProductKind::Coins && line.seller_id == *seller_id
        };
        self.unrefunded_units().filter(is_top_up).map(|units| self.worth(units)).sum()
    }

    /// Otherwise a buyer could have a top-up's money back and keep its coins.
    fn check_top_ups_stay_paid(&self) -> Result<(), Refusal> {
        if self.parts.iter().all(|part| part.left - part.taken >= self.top_ups_of(part.seller_id)) {
            return Ok(());
        }
        Err(Refusal::RefundExceedsPaid {
            reason: "That would refund part of a top-up, which goes back only by its line.".into(),
        })
    }

    fn note(&mut self, units: LineUnits, amount: Money) {
        let LineUnits { line, quantity } = units;
        self.units_refunded[line] += quantity;
        let earlier =
            self.lines.iter().position(|noted| noted.line == line).map(|place| self.lines.remove(place));
        let (quantity, amount) =
            earlier.map_or((quantity, amount), |noted| (noted.quantity + quantity, noted.amount + amount));
        let is_physical = self.price.lines[line].kind == ProductKind::Physical;
        let unshipped = if is_physical { quantity.min(self.order.units_outstanding(line)) } else { 0 };
        let restocked = match self.restock {
            Some(restock) if restock && is_physical => quantity,
            Some(_) => 0,
            None => unshipped,
        };
        self.lines.push(RefundedLine { line, quantity, amount, unshipped, restocked });
    }

    /// Takes the units for what was paid for them, or for less if refunds by amount have left less.
    fn take_what_is_left_for(&mut self, units: LineUnits) {
        let (line, worth) = (&self.price.lines[units.line], self.worth(units));
        let kept =
            if line.kind == ProductKind::Coins { Money::ZERO } else { self.top_ups_of(&line.seller_id) };
        let take =
            |part: &mut Part| part.take_up_to(worth.min((part.left - part.taken - kept).max(Money::ZERO)));
        let amount = self.parts_of(Some(&line.seller_id)).map(take).sum();
        self.note(units, amount);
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
        if quantity == 0 {
            return Err(Refusal::invalid("lines", "a quantity must be at least 1"));
        }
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
        let is_theirs = |units: &LineUnits| {
            seller_id.is_none_or(|named| *named == self.price.lines[units.line].seller_id)
        };
        let rest: Vec<_> = self.unrefunded_units().filter(is_theirs).collect();
        rest.into_iter().for_each(|units| self.take_what_is_left_for(units));
        for part in self.parts_of(seller_id) {
            let shipping = part.take_up_to(part.shipping_left - part.shipping_taken);
            part.shipping_taken += shipping;
        }
    }

    /// A part with all its money back is never fulfilled, and an order with all of it back gives no gifts.
    /// What another seller sold for nothing stays sold.
    fn take_units_with_the_last_cent(&mut self) {
        let is_emptied = |part: &&Part| !part.taken.is_zero() && part.taken == part.left;
        let emptied: Vec<_> = self.parts.iter().filter(is_emptied).map(|part| part.seller_id).collect();
        let is_all_back = !emptied.is_empty() && self.taken() == self.left();
        let goes_too = |units: &LineUnits| {
            let line = &self.price.lines[units.line];
            emptied.contains(&&line.seller_id) || is_all_back && line.gift
        };
        let rest: Vec<_> = self.unrefunded_units().filter(goes_too).collect();
        rest.into_iter().for_each(|units| self.note(units, Money::ZERO));
    }

    fn into_plan(self) -> Plan {
        let is_last = self.unrefunded_units().next().is_none() && self.taken() == self.left();
        Plan { sellers: self.refunded_parts(), is_last, lines: self.lines }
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
                coins: Money::ZERO,
                shipping: part.shipping_taken,
            })
            .collect()
    }
}
